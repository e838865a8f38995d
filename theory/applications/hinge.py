"""Candidates for  min sum max(1 - margin, 0)/gamma + |w|^2/2:  ADMM, finished by Newton."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from theory.algorithms.admm.splitting import Block, Split
from theory.applications.staged import stages
from theory.checks.margin_gap import Candidate, Labelled
from theory.matrices.features import first_stage, for_a_few_solves, newton_solve, with_column
from theory.numerics.arithmetic import FLOAT, Array
from theory.numerics.roots import increasing_root
from theory.terms.penalty import Penalty

FIRST_RHO, GROWTH = 0.1, 3
ROUNDS, NEWTON_STEPS = 16, 30

_HINGE = Penalty("hinge")


def candidates(problem: Labelled, steps: int) -> Iterator[tuple[Candidate, int]]:
    """The split is at the scores t = Xw + b: a ridge regression, and the prox of the hinge."""
    X, signs, gamma = for_a_few_solves(problem.X), problem.signs, problem.gamma

    def ridge(h: Array, lam: float) -> tuple[Array, float]:
        """argmin |Xw + b - h|^2/(2 lam) + gamma |w|^2/2."""
        w = X.ridge_solve(h, gamma * lam)
        if not problem.intercept:
            return w, 0.0
        if not sparse.issparse(problem.X):  # then its columns are centred
            return w, h.mean()
        per_b = X.ridge_solve(np.ones_like(h), gamma * lam)
        b = np.sum(h - X @ w) / np.sum(1 - X @ per_b)
        return w - b * per_b, b

    def scores(h: Array, lam: float) -> Array:
        w, b = ridge(h, lam)
        return X @ w + b

    def hinge(h: Array, lam: float) -> Array:
        return signs * _HINGE.prox(signs * h, lam)

    split = Split([Block(scores), Block(hinge, -1)], 0 * signs)
    for state in stages(split, FIRST_RHO, steps, first_stage(problem.X)):
        found = Candidate(*ridge(state.z - state.u, 1 / state.rho), -state.rho * signs * state.u)
        yield found, state.progress.steps
        for better in _multiplier_steps(problem, found, state.rho):
            yield better, state.progress.steps
            # Where the classes separate, 1/gamma magnifies the least shortfall of a margin.
            if 0.99 < (least := problem.margins(better).min() * (1 - 1e-12)) < 1:
                yield better._replace(w=better.w / least, b=better.b / least), state.progress.steps


def _multiplier_steps(problem: Labelled, at: Candidate, rho: float) -> Iterator[Candidate]:
    """ADMM's two minimisations made jointly, by Newton's method, under a rising rho.

    On a problem this close to a linear program, ADMM alone finds the last digits slowly.
    """
    for _ in range(ROUNDS):
        rho *= GROWTH
        for _ in range(NEWTON_STEPS):
            at, settled = _newton_step(problem, at, rho)
            if settled:
                break
        yield (at := at._replace(alpha=_pressure(problem, at, rho).clip(0, 1)))


def _pressure(problem: Labelled, at: Candidate, rho: float) -> Array:
    return at.alpha + rho * (1 - problem.margins(at))


def _newton_step(problem: Labelled, at: Candidate, rho: float) -> tuple[Candidate, bool]:
    """The augmented Lagrangian is quadratic while the same points have a pressure in (0, 1)."""
    X, signs, gamma = problem.X, problem.signs, problem.gamma
    pressure = _pressure(problem, at, rho)
    pull, active = signs * pressure.clip(0, 1), np.flatnonzero((pressure > 0) & (pressure < 1))
    rows = X[active]
    # As a feature this large, the intercept all but escapes the ridge.
    largest = max(rows.max(), -rows.min()) if problem.intercept and len(active) else 0
    large = problem.intercept * 100 * max((gamma / rho) ** 0.5, largest)
    P = with_column(rows, large)
    downhill = np.append(X.T @ pull - gamma * at.w, large * pull.sum())
    step = newton_solve(P, gamma / rho, downhill / rho)
    dw, db = step[:-1], large * step[-1]
    gain = signs * (X @ dw + db)

    initial = gamma * at.w @ dw - pressure.clip(0, 1) @ gain

    def slope(length: float) -> tuple[float, float]:
        moved = pressure - length * rho * gain
        bending = gain[(moved > 0) & (moved < 1)]
        value = gamma * (at.w + length * dw) @ dw - moved.clip(0, 1) @ gain
        return value * (abs(value) > -1e-3 * initial), gamma * dw @ dw + rho * bending @ bending

    length = increasing_root(slope, 0, np.inf, 1, FLOAT) if initial < 0 else 0
    moved = pressure - length * rho * gain
    settled = np.array_equal(np.floor(moved.clip(-1, 1)), np.floor(pressure.clip(-1, 1)))
    return Candidate(at.w + length * dw, at.b + length * db, at.alpha), settled
