"""Descent for a nonconvex penalty, to a point that no single entry can improve."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from scipy.linalg import LinAlgError

from theory.base.errors import InputError
from theory.checks.advice import coordinate_moves
from theory.checks.conditions import Problem
from theory.matrices.saddle import Saddle
from theory.numerics.arithmetic import Array
from theory.solvers.newton import RIDGE, Point, finish, natural_gamma, point_at, thresholds

STEPS = 500
HASTY_STEPS = 10
STEPS_PER_STAGE = 6


def settled(problem: Problem, x: Array) -> Iterator[Point]:
    """Tries at a stationary point below x. Objectives resolve half its digits, Newton the rest."""
    natural, noise = natural_gamma(problem, x), np.random.default_rng(0)
    soft = dataclasses.replace(problem, gamma=problem.gamma or 1e-9 * natural)
    for _ in range(3):
        point = point_at(soft, descend(soft, np.clip(x, *problem.J.domain)))
        for weight in soft.gamma / 4, 1e-6 * natural, 1e-3 * natural:
            yield finish(problem, point, thresholds(problem, weight), 1e-12 * natural).point
        yield point
        # Equal or empty columns can hold descent on a saddle.
        smooth = np.equal(*problem.J.subgradient(point.x))
        x = point.x + 0.01 * smooth * problem.units(point.x) * noise.standard_normal(len(x))


def by_continuation(problem: Problem) -> Array:
    """Follow gamma down from where the penalty rules; a direct start ends far higher."""
    x = np.clip(np.zeros(problem.columns.A.shape[1]), *problem.J.domain)
    gamma = natural_gamma(problem, problem.units(x))
    while (gamma := gamma / 2.5) > problem.gamma and not _fits(problem, x):
        x = descend(dataclasses.replace(problem, gamma=gamma), x, STEPS_PER_STAGE)
    return x


def _fits(problem: Problem, x: Array) -> bool:
    """Whether a smaller gamma could gain next to nothing."""
    pull = problem.columns.A.T @ (problem.y - problem.columns.times(x))
    return bool(np.abs(pull / problem.norms).max() <= 1e-9 * problem.size(x))


def descend(problem: Problem, x: Array, steps: int = STEPS) -> Array:
    """Jumps of single entries choose the pieces of J, and Newton steps move within them."""
    value, quick = _value(problem, x), True
    for step in range(steps):
        before = value
        x, value = _jump(problem, x, value, quick)
        # Late in a descent, jumps and walls zigzag unless each face is followed to its bottom.
        for _ in range(1 if step < HASTY_STEPS else len(x)):
            held = np.isin(x, problem.J.knots).sum()
            x, value = _slide(problem, x, value)
            if np.isin(x, problem.J.knots).sum() <= held:
                break
        if value == -np.inf or problem.size(x) > 1e30 * (np.linalg.norm(problem.y) or 1e30):
            raise InputError(f"there is no minimiser: J = {problem.J.formula} falls without bound")
        if (stalled := not value < before - 1e-15 * abs(value)) and (not quick or steps < STEPS):
            break
        quick = not stalled
    return x


def _value(problem: Problem, x: Array) -> float:
    return problem.objective(x, problem.y - problem.columns.times(x))


def _jump(problem: Problem, x: Array, value: float, quick: bool) -> tuple[Array, float]:
    """Move as many entries at once as still gain together. One alone always does."""
    best, gains = coordinate_moves(problem, x, problem.y - problem.columns.times(x), quick)
    order = np.argsort(-np.nan_to_num(gains, nan=np.inf))
    count = np.count_nonzero(~(gains <= 0))
    while count:
        moved, chosen = x.copy(), order[:count]
        moved[chosen] = best[chosen]
        promised = np.nan_to_num(gains[chosen], posinf=0).sum()
        if (lower := _value(problem, moved)) < value - 0.25 * promised:
            return moved, lower
        count //= 2
    return (best, _value(problem, best)) if value == np.inf else (x, value)


def _slide(problem: Problem, x: Array, value: float) -> tuple[Array, float]:
    A, J, gamma = problem.columns.A, problem.J, problem.gamma
    (left, right), curvature = J.subgradient(x), J.curvature(x)
    free = np.flatnonzero((left == right) & np.isfinite(left) & np.isfinite(curvature))
    r, ridge = problem.y - problem.columns.times(x), RIDGE * problem.columns.squares[free] / gamma
    a = (A.T @ r / gamma - left)[free]
    try:
        saddle = Saddle(problem.columns, free, curvature[free] + ridge, gamma)
        dx, _ = saddle.solve(a, 0 * r, 1e-6)
    except LinAlgError:  # no minimum is near, so every bend is taken as a reason for caution
        convex = np.abs(curvature[free]) + ridge
        dx, _ = Saddle(problem.columns, free, convex, gamma).solve(a, 0 * r, 1e-6)
    below, above = J.subgradient(J.knots)
    walls = np.concatenate([[-np.inf], J.knots[below != above], [np.inf]])
    place = np.searchsorted(walls, x[free])
    low, high = walls[place - 1], walls[place]
    first_wall = np.abs((np.where(dx > 0, high, low) - x[free]) / dx).min(initial=np.inf)
    lengths = [t for t in 0.5 ** np.arange(8) if t > first_wall]
    for t in [*lengths, *(min(first_wall * (1 + 1e-14), 1) * 0.25 ** np.arange(15))]:
        moved = x.copy()
        moved[free] = np.clip(x[free] + t * dx, low, high)
        if (lower := _value(problem, moved)) < value:
            return moved, lower
    return x, value
