"""Dual vectors: finding one whose A^T nu lies in given bounds, and the gap that one proves."""

import math
from collections.abc import Callable

import numpy as np

from theory.checks.conditions import Conditions, few_values
from theory.matrices.columns import Columns
from theory.matrices.saddle import Saddle, step_length
from theory.numerics.arithmetic import Array, Number

NEWTON_STEPS = 1000  # a handful as a rule, but a hundred or more right on a phase boundary


def into_bounds(columns: Columns, low: Array, high: Array, accuracy: float = 1e-13) -> Array:
    """A nu with low <= A^T nu <= high, or the nearest miss in the sense of least squares.

    Newton's method on the squared distance, which is piecewise quadratic, ends in a few steps.
    """
    nu, g, squares = np.zeros(columns.A.shape[0]), np.zeros(len(low)), columns.squares
    usable = (low < np.inf) & (high > -np.inf) & (low <= high)
    low, high = np.where(usable, low, -np.inf), np.where(usable, high, np.inf)
    first = np.abs(np.clip(g, low, high)).max()
    for _ in range(NEWTON_STEPS):
        miss = g - np.clip(g, low, high)
        if np.abs(miss).max() <= accuracy * first:
            break
        # Narrow bounds are held like equations, or they would leave and return at every step.
        cost = miss**2 / squares
        held = np.flatnonzero((miss != 0) | ((high - low) ** 2 < 1e-4 * cost.max() * squares))
        _, dnu = Saddle(columns, held, squares[held], 1e-13).solve(miss[held], 0 * nu, 1e-6)
        dg = columns.A.T @ dnu
        t = step_length(_descent(g, dg, low, high, squares))
        nu, g = nu + t * dnu, g + t * dg
        if np.square(g - np.clip(g, low, high)) @ (1 / squares) > (1 - 1e-7) * cost.sum():
            break
    return nu


def _descent(
    g: Array, dg: Array, low: Array, high: Array, squares: Array
) -> Callable[[float], float]:
    return lambda t: float((np.clip(g + t * dg, low, high) - g - t * dg) @ (dg / squares))


def duality_gap(at: Conditions, r: Array, nu: Array, g: Array, eps: Number) -> Number:
    """A bound on the objective's excess over its minimum, for convex J, r = y - Ax and g = A^T nu.

        |r - gamma nu|^2/(2 gamma) + sum of J(x) + J*(g) - xg       (gamma = 0: -nu.r in front)

    J* is finite only between J's slopes at infinity, so nu is first brought inside them.
    """
    problem, (low, high) = at.problem, at.J.tail_slopes
    rounding = 16 * eps * problem.norms * float(nu @ nu) ** 0.5

    def gap_at(nu: Array, g: Array) -> Number:
        for ends in (at.left, at.right), (low, high):  # the rounding of A^T nu is forgiven
            g = np.where(np.abs((near := np.clip(g, *ends)) - g) <= rounding, near, g)
        ratios = [end / peak for end, peak in ((high, g.max()), (low, g.min())) if end * peak > 0]
        shrink = min([1, *ratios])
        if (shrink * g > high + 4 * eps * abs(high)).any() or (
            shrink * g < low - 4 * eps * abs(low)
        ).any():
            return math.inf
        miss = r - problem.gamma * shrink * nu
        fit = miss @ miss / (2 * problem.gamma) if problem.gamma else -shrink * (nu @ r)
        return max(fit + _young(at, np.clip(shrink * g, low, high), eps), 0.0)

    if (gap := gap_at(nu, g)) == math.inf and not low < 0 < high:
        correction = into_bounds(problem.columns, (low - g).astype(float), (high - g).astype(float))
        gap = gap_at(nu + correction, g + problem.columns.A.T @ correction)
    # nu = 0 proves the objective minus the least J, which is the better where both nearly vanish.
    squares = r @ r / (2 * problem.gamma) if problem.gamma else 1e-9 * np.abs(g * at.inside).sum()
    return gap if gap <= squares else min(gap, gap_at(0 * nu, 0 * g))


def _young(at: Conditions, g: Array, eps: Number) -> Number:
    """sum of J(x) + J*(g) - xg. The supremum in J* is found by the longest proximal steps."""
    J, x, digits = at.J, at.inside, at.digits
    if not ((value := J(x, digits)) < math.inf).all():
        return math.inf
    slopes = np.where(g == 0, at.slope_units(g), np.abs(g).astype(float))
    rounding = 16 * eps * (np.abs(value).sum() + np.abs(g * x).sum())
    far, total, settled = x, 0.0, at.violations(g) == 0
    for _ in range(8):
        reach = max(float(np.abs(far).max()), at.units.max())
        lam = few_values(reach / slopes, apart=64) / (64 * eps)
        far = np.where(settled, x, J.prox(far + lam * g, lam, digits))
        before, total = total, np.maximum(value - J(far, digits) + g * (far - x), 0).sum()
        if total - before <= 1e-9 * total + rounding:
            return max(total, before) * (1 + 1e-9) + rounding
    return math.inf
