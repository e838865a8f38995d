"""Descent on the objective itself, convex or not, to a point that no single entry can improve."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

from theory.base.errors import InputError
from theory.matrices.saddle import Saddle
from theory.models.problem import Problem
from theory.numerics.arithmetic import Array
from theory.numerics.line_search import step_length
from theory.solvers.existence import require_a_minimiser
from theory.solvers.newton import RIDGE, Iterate, finish, natural_step
from theory.terms.term import few_values

STEPS = 500
HASTY_STEPS = 10
STEPS_PER_STAGE = 6


class Smoothed(NamedTuple):
    """F as descent sees it: its Moreau envelope about nu, or a smooth F with less weight.

    For the square loss, either adds `softness` to gamma.
    """

    problem: Problem
    softness: float = 0.0
    nu: Array | float = 0.0

    @property
    def _weight(self) -> float:
        return self.problem.compliance / (self.problem.compliance + self.softness)

    def value(self, z: Array) -> float:
        if (F := self.problem.F).smooth:
            return self._weight * F(z).sum()
        p = F.prox(h := z - self.softness * self.nu, self.softness)
        return F(p).sum() + (h - p) @ (h - p) / (2 * self.softness)

    def pull(self, z: Array) -> Array:
        """Minus the gradient."""
        if (F := self.problem.F).smooth:
            return -self._weight * F.subgradient(z)[0]
        return (F.prox(h := z - self.softness * self.nu, self.softness) - h) / self.softness

    def curvature(self, z: Array) -> Array:
        if (F := self.problem.F).smooth:
            return self._weight * F.curvature(z)
        return (1 - F.slope(z - self.softness * self.nu, self.softness)) / self.softness

    def at(self, x: Array) -> "_Position":
        z = self.problem.A.times(x)
        return _Position(x, z, self.value(z) + self.problem.penalty(x).sum())


class _Position(NamedTuple):
    x: Array
    z: Array
    objective: float


def settled(problem: Problem, x: Array) -> Iterator[Iterate]:
    """Tries at a stationary point below x. Objectives resolve half its digits, Newton the rest.

    The kinks of a loss are smoothed, less at each try, about the multiplier of the try before.
    """
    natural, noise, J = natural_step(problem, x), np.random.default_rng(0), problem.penalty
    kinked = problem.gamma and not problem.F.smooth
    f = Smoothed(problem, 0 if problem.F.smooth else problem.compliance or 1e-9 * natural)
    for _ in range(16 if kinked else 3):
        x = descend(f, np.clip(x, *J.domain))
        found = Iterate(x, f.pull(problem.A.times(x)))
        for kappa in (f.softness or problem.compliance) / 4, 1e-6 * natural, 1e-3 * natural:
            yield finish(problem, found, kappa, 1e-12 * natural).iterate
        yield found
        if kinked:
            f = Smoothed(problem, f.softness / 4, found.nu)
        else:  # equal or empty columns can hold descent on a saddle
            x = x + 0.01 * np.equal(*J.subgradient(x)) * problem.units(x) * noise.normal(
                size=len(x)
            )


def by_continuation(problem: Problem) -> Array:
    """Follow gamma down from where the penalty rules; a direct start ends far higher."""
    A, least = problem.A, problem.compliance
    x = np.clip(np.zeros(A.shape[1]), *problem.penalty.domain)
    total = natural_step(problem, problem.units(x))
    while (total := total / 2.5) > least:
        f = Smoothed(problem, total - least * problem.F.smooth)
        if np.abs(A.T @ f.pull(A.times(x)) / A.norms).max() * total <= 1e-9 * problem.size(x):
            break  # a smaller gamma could gain next to nothing
        x = descend(f, x, STEPS_PER_STAGE)
    return x


def descend(f: Smoothed, x: Array, steps: int = STEPS) -> Array:
    """Jumps of single entries choose the pieces of J, and Newton steps move within them."""
    problem, here, quick = f.problem, f.at(x), True
    for step in range(steps):
        before, here = here.objective, _jump(f, here, quick)
        # Late in a descent, jumps and walls zigzag unless each face is followed to its bottom.
        for _ in range(1 if step < HASTY_STEPS else len(x)):
            held, here = _held(problem, here.x), _slide(f, here)
            if _held(problem, here.x) <= held:
                break
        far = problem.size(here.x) > 1e30 * (np.linalg.norm(problem.targets) or 1e30)
        if here.objective == -np.inf or far:
            raise InputError("there is no minimiser: the penalty falls without bound")
        stalled = not here.objective < before - 1e-15 * abs(here.objective)
        if stalled and (not quick or steps < STEPS or problem.penalty.convex):
            break
        quick = not stalled
    return here.x


def _held(problem: Problem, x: Array) -> int:
    return int(np.not_equal(*problem.penalty.subgradient(x)).sum())


def _jump(f: Smoothed, here: _Position, quick: bool) -> _Position:
    """Move as many entries at once as still gain together. One alone does, on a short enough step.

    `quick` takes slightly shorter steps, of few lengths, where each length needs a search.
    """
    A, J, g = f.problem.A, f.problem.penalty, f.problem.A.T @ f.pull(here.z)
    bend = np.abs(f.curvature(here.z)).mean() or 1 / (f.softness + f.problem.compliance)
    for shortening in [1] if f.problem.least_squares else 8.0 ** np.arange(8):
        lam = np.minimum(1 / (shortening * bend * A.squares), J.max_lam / 2)
        if quick and not (J.piecewise_quadratic or J.convex):
            lam = few_values(lam, apart=1.2) / 1.2**0.5
        best, gains = J.best_moves(here.x, g, lam)
        order, count = (
            np.argsort(-np.nan_to_num(gains, nan=np.inf)),
            np.count_nonzero(~(gains <= 0)),
        )
        if here.objective == np.inf:
            return f.at(best)
        while (promised := np.nan_to_num(gains[order[:count]], posinf=0).sum()) > 1e-16 * abs(
            here.objective
        ):
            moved = here.x.copy()
            moved[order[:count]] = best[order[:count]]
            if (there := f.at(moved)).objective < here.objective - 0.25 * promised:
                return there
            count //= 2
        if count or not (gains > 0).any():
            break
    return here


def _slide(f: Smoothed, here: _Position) -> _Position:
    """A Newton step in the entries that are off J's kinks. Each stops at the first it meets."""
    (x, z, _), A, J = here, f.problem.A, f.problem.penalty
    (left, right), curvature, bends = J.subgradient(x), J.curvature(x), f.curvature(z)
    free = np.flatnonzero((left == right) & np.isfinite(left) & np.isfinite(curvature))
    a, dx = (A.T @ f.pull(z) - left)[free], np.zeros(len(x))
    ridge = RIDGE * A.squares[free] * (np.abs(bends).mean() or 1 / natural_step(f.problem, x))
    try:
        saddle = Saddle(A, free, curvature[free] + ridge, 1 / bends)
    except LinAlgError:  # no minimum is near, so every bend is taken as a reason for caution
        saddle = Saddle(A, free, np.abs(curvature[free]) + ridge, 1 / np.abs(bends))
    dx[free] = saddle.solve(a, 0 * z, 1e-6)[0]
    require_a_minimiser(f.problem, dx)
    low, high = J.walls(x)
    wall = np.abs((np.where(dx > 0, high, low) - x)[free] / dx[free]).min(initial=np.inf)
    lengths, reach = [t for t in 0.5 ** np.arange(8) if t > wall], min(wall * (1 + 1e-14), 1)
    for t in lengths:
        if (there := f.at(np.clip(x + t * dx, low, high))).objective < here.objective:
            return there
    if not f.problem.least_squares:  # the bends of the loss may change a lot along the step
        dz, inside = A.times(dx), reach * (1 - 1e-12)

        def descent(t: float) -> float:
            slopes = J.subgradient(x + t * inside * dx)[0]
            return f.pull(z + t * inside * dz) @ dz - slopes[free] @ dx[free]

        reach *= step_length(descent, a @ dx[free])
    for t in reach * 0.25 ** np.arange(15 if reach else 0):
        if (there := f.at(np.clip(x + t * dx, low, high))).objective < here.objective:
            return there
    return here
