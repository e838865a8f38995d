"""Dual vectors: finding one that lies within given bounds, and the Fenchel gap that one proves."""

import math

import numpy as np

from theory.checks.conditions import Conditions
from theory.matrices.columns import Columns
from theory.matrices.saddle import Saddle
from theory.models.problem import Problem
from theory.numerics.arithmetic import Array, Number
from theory.numerics.line_search import step_length
from theory.terms.term import Range

NEWTON_STEPS = 1000  # a handful as a rule, but a hundred or more right on a phase boundary
ACCURACY = 1e-13


def into_bounds(A: Columns, of_g: Range, of_nu: Range, nu: Array, g: Array) -> Array:
    """A step that brings nu and g = A^T nu within their bounds, or nearest in least squares.

    Newton's method on the squared distance, which is piecewise quadratic, ends in a few steps.
    """
    columns, squares = len(g), np.append(A.squares, np.ones(len(nu)))
    low, high = (np.append(a - g, b - nu) for a, b in zip(of_g, of_nu, strict=True))
    usable = (low < np.inf) & (high > -np.inf) & (low <= high)
    low, high = np.where(usable, low, -np.inf), np.where(usable, high, np.inf)
    if not (scale := np.abs(np.clip(0, low, high)).max()):
        return 0 * nu
    low, high, both = (low / scale).astype(float), (high / scale).astype(float), 0 * squares
    for _ in range(NEWTON_STEPS):
        miss = both - np.clip(both, low, high)
        if np.abs(miss).max() <= ACCURACY:
            break
        # Narrow bounds are held like equations, or they would leave and return at every step.
        cost = miss**2 / squares
        held = (miss != 0) | ((high - low) ** 2 < 1e-4 * cost.max() * squares)
        chosen, shift = np.flatnonzero(held[:columns]), held[columns:] + ACCURACY
        saddle = Saddle(A, chosen, squares[chosen], shift)
        _, dnu = saddle.solve(miss[chosen], -miss[columns:], 1e-6)
        step = np.append(A.T @ dnu, dnu)

        def descent(t: float, start: Array = both, step: Array = step) -> float:
            return float((np.clip(there := start + t * step, low, high) - there) @ (step / squares))

        both = both + step_length(descent, descent(0)) * step
        if np.square(both - np.clip(both, low, high)) @ (1 / squares) > (1 - 1e-7) * cost.sum():
            break
    return scale * both[columns:]


def fenchel_gap(
    A: Columns, x: Conditions, z: Conditions, nu: Array, g: Array, eps: Number
) -> Number:
    """A bound on the excess of F(z) + J(x) over its minimum, for z = Ax and g = A^T nu:

        [F(z) + F*(-nu) + z.nu] + [J(x) + J*(g) - x.g]

    A conjugate is finite only between its term's slopes at infinity, so nu is brought inside them.
    """
    low, high = tails = x.term.tail_slopes
    of_nu, norm = (-z.term.tail_slopes[1], -z.term.tail_slopes[0]), float(nu @ nu) ** 0.5

    def gap_at(nu: Array, g: Array) -> Number:
        for ends in (x.left, x.right), tails:  # the rounding of A^T nu is forgiven
            near = np.clip(g, *ends)
            g = np.where(np.abs(near - g) <= 16 * eps * A.norms * norm, near, g)
        beyond = (near := np.clip(g, low, high)) != g
        if (shrink := (near[beyond] / g[beyond]).min(initial=1)) <= 0:
            return math.inf
        nu, g = np.clip(shrink * nu, *of_nu), shrink * g
        if (np.abs((near := np.clip(g, low, high)) - g) > 4 * eps * np.abs(near)).any():
            return math.inf
        gaps = (
            z.term.fenchel_young(z.inside, -nu, z.digits),
            x.term.fenchel_young(x.inside, near, x.digits),
        )
        return max(sum(gaps) + nu @ (z.v - z.inside), 0.0)

    if (gap := gap_at(nu, g)) == math.inf and not np.all((low < 0) & (high > 0)):
        step = into_bounds(A, tails, of_nu, nu, g)
        step = np.clip(nu + step, *of_nu) - nu
        gap = gap_at(nu + step, g + A.T @ step)
    # nu = 0 proves the objective minus the least terms, which is the better where those vanish.
    least = z.term(z.inside, z.digits).sum() + 1e-9 * np.abs(g * x.inside).sum()
    return gap if gap <= abs(least) else min(gap, gap_at(0 * nu, 0 * g))


def is_attained(problem: Problem, nu: Array) -> bool:
    """Whether a convex objective has a minimiser, although the loss of some rows falls for ever.

    It has, just if some dual vector gives each of those rows a pull that is not zero (Tucker's
    theorem of the alternative). As a rule `nu` is one; if not, another is searched for.
    """
    A, falling = problem.A, problem.F.falling + np.zeros(len(nu))
    if not falling.any():
        return True
    of_g, (low, high) = _cone(problem.penalty.tail_slopes), _cone(problem.F.tail_slopes)
    start = np.abs(problem.pull(0 * nu)).max()
    if (
        np.isinf(of_g).all()
        or np.min(nu * falling, where=falling != 0, initial=start) > 1e-5 * start
    ):
        return True
    of_nu = np.where(falling > 0, 1, -high), np.where(falling < 0, -1, -low)
    nu = into_bounds(A, of_g, of_nu, 0 * nu, np.zeros(A.shape[1]))
    misses = ((g := A.T @ nu) - np.clip(g, *of_g)) / A.norms, nu - np.clip(nu, *of_nu)
    return bool(np.abs(np.concatenate(misses)).max() < 1e-5)


def _cone(ends: Range) -> tuple[Array, Array]:
    """The ends of all multiples of an interval."""
    low, high = np.broadcast_arrays(*ends)
    return np.where(low < 0, -np.inf, 0), np.where(high > 0, np.inf, 0)
