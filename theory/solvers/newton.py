"""Newton's method on the optimality conditions, written with the prox:

    x = eta(x + lam A^T nu; lam)            y - Ax = gamma nu

Only entries off J's kinks enter its linear system, so the others stay exactly on them.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

from theory.checks.conditions import Problem, few_values, snapped
from theory.matrices.saddle import Saddle
from theory.numerics.arithmetic import Array, rms

RIDGE = 1e-13  # added to A^T A, relative to its diagonal, so that any rank will do
SETTLED = 1e-13
EXACT = 1e-11  # a smaller error is not worth another run of conjugate gradients
FINISHING_STEPS = 30


class Point(NamedTuple):
    x: Array
    nu: Array


class Finish(NamedTuple):
    point: Point
    error: float  # in the two equations, relative to the size of the data
    steps: int


def point_at(problem: Problem, x: Array) -> Point:
    x = np.clip(x, *problem.J.domain)
    r = problem.y - problem.columns.A @ x
    return Point(x, r / problem.gamma if problem.gamma else 0 * r)


def natural_gamma(problem: Problem, x: Array) -> float:
    """The gamma at which the penalty and the squares would be of like weight."""
    square = float(np.median(problem.columns.squares))
    size = (
        max(rms(x), np.abs(problem.correlations).max() / problem.columns.squares.max() / 3) or 1.0
    )
    for places in x, size * np.array([-1, -0.1, 0.1, 1]):
        left, right = problem.J.subgradient(places)
        if len(slopes := np.abs(left[(left == right) & (left != 0) & np.isfinite(left)])):
            return max(square * size / (rms(slopes) or 1.0), problem.gamma)
    return problem.gamma or square * size**2  # J is flat, and any value would do


def thresholds(problem: Problem, weight: float) -> Array:
    """One lam for each column, so that all act on Ax alike."""
    return np.minimum(few_values(weight / problem.columns.squares), problem.J.max_lam / 2)


def finish(
    problem: Problem, start: Point, lam: Array, shift: float, benign: bool = False
) -> Finish:
    """Full steps from a point that is nearly right. For a piecewise-quadratic J they end exactly.

    Nothing makes them converge from afar, so they stop after two that bring no gain.
    """
    y, J, gamma = problem.y, problem.J, problem.gamma
    shift, (x, nu) = max(gamma, shift), start
    best, saddle, error = Finish(start, np.inf, 0), None, 1.0
    size = problem.size(x) or 1.0  # fixed, or a step that flies off would pass for a good one
    for step in range(FINISHING_STEPS):
        A = problem.columns.rough if benign and error > 5e-4 else problem.columns.A
        h = x + lam * (A.T @ nu)
        p, slope = J.prox(h, lam), J.slope(h, lam)
        free = np.flatnonzero(slope > 1e-30)
        b = y - problem.columns.times(p, keep=True) - gamma * nu
        error = float(np.linalg.norm((p - x) * problem.norms) + np.linalg.norm(b)) / size
        if error < best.error:
            # x is free of the rounding in h; p is the better where J bends more than the squares.
            stiff = lam * slope * problem.columns.squares < shift * (1 - slope)
            tidy = np.where(stiff | (x != np.clip(x, *J.domain)), p, x)
            gained = error < 0.9 * best.error
            best = Finish(Point(tidy, nu), error, step if gained else best.steps)
        if not (EXACT if benign else SETTLED) < error < 1e3 or step - best.steps >= 2:
            break
        c, least = (1 / slope[free] - 1) / lam[free], RIDGE * problem.columns.squares[free] / shift
        c = np.where(np.abs(c) < least, least, c)
        try:
            if not (
                saddle and np.array_equal(free, saddle.chosen) and np.allclose(c, saddle.c, 1e-6, 0)
            ):
                saddle = Saddle(problem.columns, free, c, shift, benign)
            dx, dnu = saddle.solve(((p - x) / lam)[free], b, _forcing(error))
        except LinAlgError:
            break
        p[free] += dx
        x, nu = p, nu + dnu
    return best._replace(point=Point(_on_kinks(problem, best.point.x), best.point.nu), steps=step)


def _forcing(error: float) -> float:
    """How well to solve a step: roughly while the kinks may yet change, then to the end."""
    return min(30 * error, 1e-2) if error > 1e-5 else max(0.1 * SETTLED / error, 5e-7)


def interpolant(problem: Problem, x: Array) -> Array | None:
    """The solution of Ax = y that keeps x's entries on their kinks, if there is one.

    With fewer free entries than rows there almost never is, unless it is the signal itself.
    """
    left, right = problem.J.subgradient(x)
    free, columns, x = np.flatnonzero(left == right), problem.columns, x.copy()
    if len(free) >= len(problem.y):
        return None
    saddle = Saddle(columns, free, columns.squares[free], RIDGE)
    for _ in range(2):
        x[free] += saddle.solve(0 * saddle.c, problem.y - columns.times(x))[0]
    fits = np.linalg.norm(problem.y - columns.times(x)) <= SETTLED * problem.size(x)
    return _on_kinks(problem, x) if fits else None


def _on_kinks(problem: Problem, x: Array) -> Array:
    """An entry that is free but has no room to move ends a rounding error from its kink."""
    knots = problem.J.knots
    left, right = problem.J.subgradient(knots)
    share = 1e-14 if problem.gamma else 1e-11
    return snapped(x, knots[left < right], share * problem.units(x))
