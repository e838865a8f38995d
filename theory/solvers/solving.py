"""The certified minimiser, for any matrix and any penalty."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from theory.base import inputs
from theory.base.errors import InputError
from theory.checks.advice import explained
from theory.checks.certificate import checked_tol, examine
from theory.checks.conditions import Problem
from theory.matrices.columns import Columns
from theory.matrices.data import Data
from theory.solvers.descent import by_continuation, settled
from theory.solvers.multipliers import rounds
from theory.solvers.newton import (
    EXACT,
    Finish,
    Point,
    finish,
    interpolant,
    natural_gamma,
    point_at,
    thresholds,
)
from theory.solvers.solution import Solution
from theory.solvers.warm_start import amp_guesses
from theory.solvers.working_set import gradient_guesses
from theory.terms.penalty import Penalty, fixed_penalty

MARKS = [3e-3]  # AMP's relative steps at which a finish is tried
BP_MARKS = [2e-3, 5e-4, 1e-4, 1e-5]
SPARE_ROUNDS = 4  # without gain, spent on making exact an answer that is already certified


def solve(
    A: Any,
    y: Any,
    penalty: Any,
    gamma: float = 0.0,
    tol: float = 1e-8,
    *,
    lam: float | None = None,
    start: Any = None,
) -> Solution:
    """Minimise  |y - Ax|^2/(2 gamma) + sum J(x_i);  gamma = 0 means subject to Ax = y.

    A is dense, sparse or a LinearOperator. For a nonconvex penalty the answer is the lowest of
    a few stationary points. `lam` fixes a `lam` in the penalty's formula, and `start` is a guess
    at x. An answer that its certificate rejects at `tol` comes with a warning.
    """
    data, tol = Data.checked(A, y), checked_tol(tol)
    gamma, J = inputs.non_negative("gamma", gamma), fixed_penalty(penalty, lam)
    problem = Problem(Columns(data.A), data.y, J, gamma)
    x = None if start is None else data.estimate(getattr(start, "x", start), "start")
    return certified(problem, tol, None if x is None else point_at(problem, x))


def certified(problem: Problem, tol: float, start: Point | None = None) -> Solution:
    """`solve`, for checked inputs."""
    with np.errstate(all="ignore"):
        solution = (_convex if problem.J.convex else _nonconvex)(problem, tol, start)
    if not solution.certificate.stationary:
        warnings.warn(
            f"solve did not reach the tolerance {tol:g} at gamma = {problem.gamma:g}: the residual "
            f"is {solution.certificate.residual:.2g}. "
            "A may be too near singular, or there may be no minimiser",
            RuntimeWarning,
            stacklevel=3,
        )
    return dataclasses.replace(solution, certificate=explained(solution.certificate, problem))


def _solution(problem: Problem, point: Point, tol: float, route: str) -> Solution:
    return Solution(point.x, examine(problem, point.x, tol, point.nu), route)


def _convex(problem: Problem, tol: float, start: Point | None) -> Solution:
    found, spare = [], SPARE_ROUNDS
    for finished, route in _attempts(problem, start):
        found.append(_solution(problem, finished.point, tol, route))
        if found[-1].certificate.optimal:
            if finished.error < EXACT or not spare:
                break
            last, before = (s.certificate.residual for s in (found[-1], found[-2:][0]))
            spare -= not last < 0.7 * before
    return min(found, key=lambda s: (not s.certificate.optimal, s.certificate.residual))


def _attempts(problem: Problem, start: Point | None) -> Iterator[tuple[Finish, str]]:
    """Answers that may be right, from the cheapest route to the surest."""
    rows, columns = problem.columns.A.shape
    route, weight = "" if start is None else "the given start, ", 0.0
    if not problem.y.any():  # nothing sets a scale, so only an exact zero would be certified
        yield Finish(Point(np.zeros(columns), np.zeros(rows)), 0.0, 0), "x = 0"
    for guess in [] if start else amp_guesses(problem, MARKS if problem.gamma else BP_MARKS):
        start, weight, route = guess.point, guess.weight, f"AMP ({guess.steps} steps), "
        if not problem.gamma and (x := interpolant(problem, start.x)) is not None:
            yield Finish(Point(x, np.zeros(rows)), 0.0, 1), f"{route}then least squares"
            break
    if start is not None:
        yield from _finished(problem, start, weight, route)
    start = start or Point(np.zeros(columns), np.zeros(rows))
    if problem.gamma:
        for x, steps in gradient_guesses(problem, start.x):
            start, route = point_at(problem, x), f"proximal gradients ({steps} steps), "
            yield from _finished(problem, start, 0.0, route)
    for easier, back in _whitened(problem):
        with contextlib.suppress(InputError):  # W magnifies rounding, so A itself has the last word
            for (point, error, steps), way in _safeguarded(easier, Point(start.x, 0 * easier.y)):
                yield Finish(back(point), error, steps), f"whitening, {way}"
                if error < EXACT:
                    break
    for finished, way in _safeguarded(problem, start):
        yield finished, route + way


def _finished(
    problem: Problem, start: Point, weight: float, route: str
) -> Iterator[tuple[Finish, str]]:
    """Newton's answer, if it gets one. A `weight` is AMP's, and vouches for the matrix."""
    natural = natural_gamma(problem, start.x)
    lam = thresholds(problem, weight or natural / 10)
    finished = finish(problem, start, lam, 1e-7 * natural, benign=weight > 0)
    if finished.error < 1e-8:
        yield finished, f"{route}then Newton ({finished.steps} steps)"


def _safeguarded(problem: Problem, start: Point) -> Iterator[tuple[Finish, str]]:
    """The method of multipliers, with a try at a finish once few entries change."""
    for number, (point, changes, shift) in enumerate(rounds(problem, start), 1):
        overdue, way = number % 10 == 0, f"the method of multipliers ({number} rounds)"
        if not overdue and changes > 2 + 0.02 * min(problem.columns.A.shape):
            continue
        natural = natural_gamma(problem, point.x)
        settings = [(natural / 10, min(shift, 1e-7 * natural))]
        if overdue and problem.gamma:  # where J is negligible, the rounding of nu must not move x
            settings.append((problem.gamma, problem.gamma))
        for weight, shift in settings:
            finished = finish(problem, point, thresholds(problem, weight), shift)
            if finished.error < 1e-8 or overdue:
                yield finished, f"{way}, then Newton ({finished.steps} steps)"


def _nonconvex(problem: Problem, tol: float, start: Point | None) -> Solution:
    starts, found = {} if start is None else {"the given start": start.x}, []
    if not problem.gamma:  # this also refuses an Ax = y that has no solution
        relaxed = dataclasses.replace(problem, J=Penalty("abs(x)"))
        starts["basis pursuit"] = x = _convex(relaxed, tol, None).x
        found.append(_solution(problem, point_at(problem, x), tol, "basis pursuit"))
    for guess in amp_guesses(problem, [1e-5]):
        starts[f"AMP ({guess.steps} steps)"] = guess.point.x
    for easier, back in [*_whitened(problem), (problem, lambda point: point)]:
        starts["continuation in gamma"] = by_continuation(easier)
        for name, x in starts.items():
            for point in settled(easier, x):
                found.append(_solution(problem, back(point), tol, f"{name}, then descent"))
                if found[-1].certificate.stationary:
                    break
        if stationary := [solution for solution in found if solution.certificate.stationary]:
            return min(stationary, key=lambda solution: solution.certificate.objective)
    return min(found, key=lambda solution: solution.certificate.residual)


def _whitened(problem: Problem) -> Iterator[tuple[Problem, Callable[[Point], Point]]]:
    """Better conditioned forms of the problem, each with the way back from its points."""
    for W, columns in problem.whitenings:
        easier = dataclasses.replace(problem, columns=columns, y=W @ problem.y)
        yield easier, functools.partial(lambda W, point: Point(point.x, W.T @ point.nu), W)
