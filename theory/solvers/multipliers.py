"""The safeguard for convex problems: the proximal method of multipliers, with Newton steps.

From a centre (x0, nu0), each round finds the nu with

    x = eta(x0 + lam A^T nu; lam)            y - Ax = gamma nu + drag (nu - nu0)

and makes (x, nu) the next centre. The left side minus the right is the gradient of a concave
function of nu, so Newton's method with a line search finds it from anywhere; and the rounds
are proximal-point steps on a monotone operator, so they converge for any lam and drag, and
faster as lam grows and drag falls.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from theory.base.errors import InputError
from theory.checks.conditions import Problem
from theory.matrices.saddle import Saddle, step_length
from theory.numerics.arithmetic import Array
from theory.solvers.newton import RIDGE, Point, natural_gamma, thresholds
from theory.terms.penalty import Penalty

ROUNDS = 60
NEWTON_STEPS = 50
GROWTH = 6.0


class Round(NamedTuple):
    point: Point
    changes: int  # entries that have moved onto or off a kink
    shift: float  # gamma + drag


def rounds(problem: Problem, centre: Point) -> Iterator[Round]:
    squares, free = problem.columns.squares, np.zeros(len(centre.x), bool)
    weight = natural_gamma(problem, centre.x)
    shift = max(problem.gamma, weight / 100)
    for number in range(ROUNDS):
        old, lam = centre, thresholds(problem, weight)
        centre, h, solved = _round(problem, centre, lam, shift, 0.1 * 0.5**number)
        _require_a_minimiser(problem, old, centre)
        slope, was_free = problem.J.slope(h, lam), free
        free = slope > 1e-30
        yield Round(centre, int((free != was_free).sum()), shift)
        if not solved:
            weight, shift = weight / 2, shift * 2 if shift > problem.gamma else shift
            continue
        # Rounding limits the weight in the prox, and its ratio to the shift in the linear system.
        size = problem.size(centre.x)
        precise = np.linalg.norm(h * slope * problem.norms) < 1e8 * size
        room = shift / (RIDGE * ((lam * slope * squares).max() or weight))
        x_lag = np.abs((centre.x - old.x) / lam).max() / (np.abs((h - centre.x) / lam).max() or 1)
        nu_lag = (shift - problem.gamma) * np.linalg.norm(centre.nu - old.nu) / (size or 1)
        grow = GROWTH if precise else 1.0
        shrink = min(GROWTH, shift / problem.gamma) if problem.gamma else GROWTH
        if grow * shrink > room:  # the equation that lags has its way, at the other's cost
            grow, shrink = (room / shrink, shrink) if nu_lag > x_lag else (grow, room / grow)
        weight, shift = weight * grow, max(shift / shrink, problem.gamma)


def _round(
    problem: Problem, centre: Point, lam: Array, shift: float, allowed: float
) -> tuple[Point, Array, bool]:
    """The next centre, its h, and whether Newton's method got there."""
    A, J, drag = problem.columns.A, problem.J, shift - problem.gamma
    nu, h = centre.nu, centre.x + lam * (A.T @ centre.nu)
    x, allowed = J.prox(h, lam), allowed * problem.size(centre.x)
    for _ in range(NEWTON_STEPS):
        slope, b = J.slope(h, lam), problem.y + drag * centre.nu - shift * nu - A @ x
        # The error need only be small beside the round's own step, in the metric of the method.
        moved = np.square(x - centre.x) @ (1 / lam) + drag * np.square(nu - centre.nu).sum()
        rounding = 1e-15 * (problem.size(x) + np.linalg.norm(h * slope * problem.norms))
        if np.linalg.norm(b) <= max(min(0.3 * (shift * moved) ** 0.5, allowed), rounding):
            return Point(x, nu), h, True
        free = np.flatnonzero(slope > 1e-30)
        saddle = Saddle(problem.columns, free, 1 / (lam * slope)[free], shift)
        _, dnu = saddle.solve(np.zeros(len(free)), b, 1e-3, for_nu=True)
        dg = A.T @ dnu
        if not (t := step_length(_ascent(J, h, x, lam, dg, b @ dnu, shift * (dnu @ dnu)))):
            break
        nu, h = nu + t * dnu, h + t * lam * dg
        x = J.prox(h, lam)
    return Point(x, nu), h, False


def _ascent(
    J: Penalty, h: Array, x: Array, lam: Array, dg: Array, first: float, bend: float
) -> Callable[[float], float]:
    """The slope of the concave function along a step of nu that changes A^T nu by dg."""
    return lambda t: first - t * bend - dg @ (J.prox(h + t * lam * dg, lam) - x) if t else first


def _require_a_minimiser(problem: Problem, old: Point, new: Point) -> None:
    """Where there is none, the steps of x or of nu settle into a ray that proves it."""
    A, J, (low, high) = problem.columns.A, problem.J, problem.J.tail_slopes
    if not low <= 0 <= high:
        dx = np.clip(new.x - old.x, 0 if low == -np.inf else None, 0 if high == np.inf else None)
        if np.linalg.norm(A @ dx) < 1e-10 * np.linalg.norm(problem.norms * dx):
            rates = np.where(dx > 0, high, np.where(dx < 0, low, 0)) * dx
            if rates.sum() < -1e-6 * np.abs(rates).sum():
                raise InputError(
                    f"there is no minimiser: J = {J.formula} falls without bound along a "
                    "direction that A does not see"
                )
    if problem.gamma:
        return
    r = problem.y - A @ new.x
    if (miss := np.linalg.norm(r)) > 1e-8 * problem.size(new.x):
        pull, (lowest, highest) = A.T @ r / problem.norms, J.domain
        held = np.where(pull > 0, new.x >= highest, new.x <= lowest)
        if np.abs(pull[~held]).max(initial=0) <= max(1e-11 * miss, 1e-15 * problem.size(new.x)):
            where = f" with every entry in [{lowest:g}, {highest:g}]" if held.any() else ""
            raise InputError(
                f"Ax = y has no solution{where}: the best x misses y by {miss:.2g}, where |y| is "
                f"{np.linalg.norm(problem.y):.2g}. Give a positive gamma"
            )
