"""Minimisers for many values of gamma, each started from the one before."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from theory.base import inputs, memory, style
from theory.base.progress import progress_bar
from theory.base.results import Result
from theory.checks.certificate import checked_tol
from theory.checks.conditions import Problem
from theory.matrices.columns import Columns
from theory.matrices.data import Data
from theory.numerics.arithmetic import Array
from theory.solvers.newton import Point, natural_gamma
from theory.solvers.solution import Solution
from theory.solvers.solving import certified
from theory.terms.penalty import fixed_penalty

DEFAULT_SHARES = np.geomspace(1, 1e-3, 50)  # of the largest gamma


@dataclass(frozen=True, repr=False, eq=False)
class SolutionPath(Result):
    """`x[k]` and `solutions[k]` belong to `gammas[k]`."""

    gammas: Array
    x: Array
    residuals: Array
    certified: Array  # optimal, or for a nonconvex penalty stationary
    solutions: tuple[Solution, ...] = dataclasses.field(repr=False)

    def summary(self) -> str:
        first, sizes = self.solutions[0].certificate, np.count_nonzero(self.x, axis=1)
        return (
            f"J = {first.penalty}, at {len(self.gammas)} values of gamma from "
            f"{self.gammas.max():g} to {self.gammas.min():g}\n"
            f"  {self.certified.sum()} are {'stationary' if first.gap is None else 'optimal'}; "
            f"the largest KKT residual is {self.residuals.max():.2g}\n"
            f"  {sizes.min()} to {sizes.max()} of {self.x.shape[1]} entries are not zero"
        )

    def table(self) -> dict[str, Any]:
        entries = {f"x{i}": column for i, column in enumerate(self.x.T)}
        return {"gamma": self.gammas, "residual": self.residuals, **entries}

    def _plot(self, ax: style.Axes) -> None:
        order = np.argsort(self.gammas)
        ax.plot(self.gammas[order], self.x[order][:, self.x.any(axis=0)])
        ax.set(xscale="log" if self.gammas.all() else "linear", xlabel=r"$\gamma$", ylabel="$x_i$")


def solve_path(
    A: Any, y: Any, penalty: Any, gammas: Any = None, tol: float = 1e-8, *, lam: float | None = None
) -> SolutionPath:
    """`solve` at each of `gammas`, which may come in any order.

    By default they are 50 values over three decades, down from the least that gives x = 0.
    """
    data, tol = Data.checked(A, y), checked_tol(tol)
    problem = Problem(Columns(data.A), data.y, fixed_penalty(penalty, lam), 0.0)
    gammas = _largest_gamma(problem) * DEFAULT_SHARES if gammas is None else gammas
    gammas = inputs.vector("gammas", gammas)
    inputs.non_negative("each gamma", gammas.min())
    memory.require_memory(40 * len(gammas) * sum(data.A.shape), "This path")
    found, start = {}, None
    for gamma in progress_bar(np.unique(gammas)[::-1], "gamma"):
        found[gamma] = last = certified(dataclasses.replace(problem, gamma=gamma), tol, start)
        start = Point(last.x, last.certificate.dual) if last.certificate.stationary else None
    solutions = tuple(found[gamma] for gamma in gammas)
    return SolutionPath(
        gammas,
        np.array([solution.x for solution in solutions]),
        np.array([solution.certificate.residual for solution in solutions]),
        np.array([solution.certificate.stationary for solution in solutions]),
        solutions,
    )


def _largest_gamma(problem: Problem) -> float:
    """Where a kink at zero holds every entry; without one, where J clearly rules."""
    (left, right), pull = problem.J.subgradient(0.0), problem.correlations
    if left < 0 < right and (holding := max(pull.max() / right, pull.min() / left)) > 0:
        return float(holding)
    return 10 * natural_gamma(problem, np.zeros(len(pull)))
