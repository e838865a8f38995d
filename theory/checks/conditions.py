"""How far x is from  g in dJ(x),  where g = A^T nu, in a form that is free of units.

Each coordinate has a size u for x and a size G for the slopes of J. Its residual is

    |x - eta(x + (u/G) g; u/G)| / u

This is the distance from g to dJ(x) over G, unless moving x by a smaller share of u would do.
So it is continuous in x, and 1e-13 counts as zero, yet it does not shrink with gamma.
"""

from dataclasses import dataclass

import numpy as np

from theory.base.threads import cached_property
from theory.matrices.columns import Columns
from theory.matrices.whitening import Whitening, whitenings
from theory.numerics.arithmetic import Array
from theory.terms.penalty import Penalty

NEAR = 1e-6  # in choosing G, an entry this close to a knot counts as on it


@dataclass(frozen=True, eq=False)
class Problem:
    """min |y - Ax|^2/(2 gamma) + sum J(x_i),  with the sizes that its data set."""

    columns: Columns
    y: Array
    J: Penalty
    gamma: float

    @cached_property
    def norms(self) -> Array:
        return np.sqrt(self.columns.squares)

    @cached_property
    def correlations(self) -> Array:
        return self.columns.A.T @ self.y

    @cached_property
    def whitenings(self) -> list[Whitening]:
        """Better conditioned forms of Ax = y, where it needs them."""
        return [] if self.gamma else whitenings(self.columns)

    def size(self, x: Array) -> float:
        """The size of the terms of y - Ax, to which rounding errors are proportional."""
        return float(np.linalg.norm(self.y) + np.linalg.norm(self.norms * x))

    def units(self, x: Array) -> Array:
        """u: the largest entry that x has or y calls for, but less where a column is large."""
        wanted = np.abs(self.correlations).max() / self.columns.squares.max()
        units = np.minimum(max(np.abs(x).max(), wanted), self.size(x) / self.norms)
        return units if units.all() else np.full_like(units, 1e-100)

    @cached_property
    def least_size(self) -> float:
        """Below this, an equation is not held to an accuracy of its own."""
        sizes = np.sort(np.abs(self.y))
        sizes = sizes[sizes >= 1e-14 * sizes[-1]]
        return float(min(sizes[(len(sizes) - 1) // 2], 1e-3 * sizes[-1]))

    def row_sizes(self, x: Array) -> Array:
        """The size of the terms of each equation. One huge equation must not excuse the others."""
        if (magnitudes := self.columns.magnitudes) is None or not self.least_size:
            return np.full(len(self.y), self.size(x) or 1.0)
        return np.maximum(np.abs(self.y) + magnitudes @ np.abs(x), self.least_size)

    def own_units(self, x: Array) -> Array:
        """u, but for each entry no more than the equations that it takes part in call for."""
        if (magnitudes := self.columns.magnitudes) is None:
            return self.units(x)
        sizes = self.row_sizes(x)
        wanted = np.maximum(magnitudes.T @ sizes / self.norms, sizes.min()) / self.norms
        return np.minimum(self.units(x), np.maximum(wanted, np.abs(x)))

    def objective(self, x: Array, r: Array) -> float:
        return float(self.J(x).sum() + (r @ r / (2 * self.gamma) if self.gamma else 0))


def snapped(x: Array, knots: Array, reach: Array) -> Array:
    """x with each entry moved to its nearest knot, if that is within reach."""
    if not len(knots):
        return x
    nearest = knots[np.searchsorted((knots[1:] + knots[:-1]) / 2, x)]
    return np.where(np.abs(x - nearest) <= reach, nearest, x)


def few_values(lam: Array, apart: float = 4) -> Array:
    """lam rounded to values a factor `apart`, as the prox costs more for each distinct one."""
    lam = np.clip(lam, 1e-250, 1e250)
    return lam[0] * float(apart) ** np.round((np.log(lam) - np.log(lam[0])) / np.log(apart))


class Conditions:
    """The conditions at one x, which holds floats or, with `digits`, mpmath numbers."""

    def __init__(self, problem: Problem, x: Array, digits: int | None = None) -> None:
        self.problem, self.J, self.x, self.digits = problem, problem.J, x, digits
        self.inside = self._clipped(x)
        self.floats = self.inside.astype(float)
        self.units = problem.units(self.floats)
        self.left, self.right = self.J.subgradient(self.inside, digits)

    def violations(self, g: Array) -> Array:
        """The distance from g to dJ(x)."""
        return _distance(g, self.left, self.right)

    def slope_units(self, g: Array) -> Array:
        """G. A constraint's multiplier can be far larger than J's slopes, and does not count."""
        left, right = self.J.subgradient(snapped(self.floats, self.J.knots, NEAR * self.units))
        least = _distance(np.zeros(len(g)), left, right)
        sloping = (least > 0) & (least < np.inf)
        if not sloping.any():  # x minimises J, and only the squares are left to set a scale
            return self._pull_of_squares() if self.problem.gamma else np.ones(len(g))
        least[~sloping] = 0
        shared = np.minimum(least, np.abs(g.astype(float)))
        shared = np.maximum(shared, 1e-6 * least)
        return np.maximum(shared, max(shared[sloping].mean(), self._chord))

    def _pull_of_squares(self) -> Array:
        """Where J is level, x can go far at no cost, and that must not loosen the test."""
        problem, J = self.problem, self.J
        least = J.prox(0.0, 1e30) if J.convex else np.clip(0.0, *J.domain)  # the least minimiser
        size = problem.size(np.minimum(np.abs(self.floats), abs(least))) or np.inf
        return np.minimum(self.units * problem.norms, size) * problem.norms / problem.gamma

    @cached_property
    def _chord(self) -> float:
        """A nonconvex J may level off, and is then still as steep as its chords from zero."""
        if self.J.convex:
            return 0.0
        rise = np.abs(self.J(self.floats) - self.J(0.0)).sum()
        return float(rise / np.abs(self.floats).sum()) if 0 < rise < np.inf else 0.0

    def residuals(self, g: Array, rounding: Array | float = 0.0) -> Array:
        """`rounding` is the uncertainty of g. Where it matters, it is forgiven up to NEAR."""
        u, G = self.units, self.slope_units(g)
        slack = np.where(rounding > 1e-11 * G, np.minimum(rounding, NEAR * G), 0)
        g = g + np.where(g < self.left, np.minimum(self.left - g, slack), 0)
        g = g - np.where(g > self.right, np.minimum(g - self.right, slack), 0)
        outside = np.abs(self.x - self.inside) / u
        if self.J.convex:
            lam = few_values(u / G)
            moved = self.J.prox(self.inside + lam * g, lam, self.digits)
            # The distance is never the smaller in theory, but it is free of the prox's rounding.
            best = np.minimum(np.abs(self.inside - moved) / (lam * G), self.violations(g) / G)
            return np.maximum(best, outside)
        # A prox would ask for more than stationarity, so the two ways of being near are spelt out.
        bend = np.nan_to_num(np.abs(self.J.curvature(self.floats)), posinf=0)
        here = self.violations(g) / (G + np.minimum(u, np.abs(self.floats)) * bend)
        knot = snapped(self.floats, self.J.knots, np.inf * u)
        there = np.maximum(np.abs(self.x - knot) / u, _distance(g, *self.J.subgradient(knot)) / G)
        return np.maximum(np.minimum(here, there), outside)

    def bounds(self, width: float) -> tuple[Array, Array]:
        """The least and the greatest slope that J has within `width` units of x."""
        reach = width * self.units
        low, high = self.left, self.right
        knot = self.J.subgradient(snapped(self.floats, self.J.knots, reach))
        reach = reach if self.J.convex else np.minimum(reach, width * np.abs(self.floats))
        beside = (self._clipped(self.inside + side * reach) for side in (-1, 1))
        for left, right in (knot, *(self.J.subgradient(x, self.digits) for x in beside)):
            # Where the knot is out of reach, a float copy of x would blur precise bounds.
            wider = (left != right) | (left is not knot[0])
            low = np.where(wider & (left < low), left, low)
            high = np.where(wider & (right > high), right, high)
        return low, high

    def _clipped(self, x: Array) -> Array:
        return np.clip(x, *self.J.domain)


def _distance(g: Array, left: Array, right: Array) -> Array:
    """From g to [left, right]; infinite where J has no slopes at all."""
    defined = (left == left) & (right == right)
    distance = np.maximum(np.maximum(left - g, g - right), 0)
    return np.where(defined, distance, np.inf)
