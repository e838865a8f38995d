"""Is this x a minimiser? The answer rests on A, y and x alone, not on how x was found.

    y - Ax = gamma nu        A^T nu in dJ(x)

For gamma > 0 the first equation gives nu. For gamma = 0 a nu is searched for.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from theory.base import inputs
from theory.base.errors import InputError
from theory.checks import advice
from theory.checks.conditions import NEAR, Conditions, Problem
from theory.checks.duality import duality_gap, into_bounds
from theory.checks.verdict import Certificate, Verdict
from theory.matrices.columns import Columns
from theory.matrices.data import Data
from theory.numerics.arithmetic import FLOAT, Arithmetic, Array, Number, precision, relative
from theory.terms.penalty import as_penalty, fixed_penalty

MAX_PRECISE_ENTRIES = 10**6
LOOSEST_TOL = 0.1


def certify(
    A: Any,
    y: Any,
    x: Any,
    penalty: Any,
    gamma: float = 0.0,
    tol: float = 1e-6,
    *,
    lam: float | None = None,
    dual: Any = None,
    digits: int | None = None,
) -> Certificate:
    """Check x against  min |y - Ax|^2/(2 gamma) + sum J(x_i);  gamma = 0 means Ax = y.

    x is a vector, or a run or a solution. `lam` fixes a `lam` in the penalty's formula, and
    defaults to a run's last. For gamma = 0, `dual` is a guess at nu, which can only save time.
    `digits` evaluates everything in mpmath, where x may have more digits than a float.
    """
    if lam is None and (penalty := as_penalty(penalty)).depends_on_lam:
        lam = getattr(getattr(x, "state", None), "lam", None)
    x, data = getattr(x, "x", x), Data.checked(A, y)
    floats, tol = data.estimate(x), checked_tol(tol)
    gamma, J = inputs.non_negative("gamma", gamma), fixed_penalty(penalty, lam)
    if dual is not None:
        dual = inputs.vector("dual", dual, len(data.y), f"A has {len(data.y)} rows")
    if digits is not None and len(data.y) * len(floats) > MAX_PRECISE_ENTRIES:
        raise InputError(f"digits needs a matrix of at most {MAX_PRECISE_ENTRIES:,} entries")
    problem = Problem(Columns(data.A), data.y, J, gamma)
    with precision(digits) as arithmetic:
        if digits is None:
            found = examine(problem, floats, tol, dual)
        else:
            A, y, x = map(arithmetic.array, (data.A.written_out(), np.ravel(y), np.ravel(x)))
            found = _Examination(problem, A, y, x, digits, arithmetic).certificate(tol, dual)
    return advice.explained(found, problem)


def checked_tol(tol: Any) -> float:
    if (number := inputs.positive("tol", tol)) > LOOSEST_TOL:
        raise InputError(f"tol is a relative error, and must be at most {LOOSEST_TOL}, not {tol}")
    return number


def examine(problem: Problem, x: Array, tol: float, dual: Array | None = None) -> Certificate:
    """The certificate for checked inputs, without advice."""
    return _Examination(problem, problem.columns.A, problem.y, x).certificate(tol, dual)


class _Dual(NamedTuple):
    nu: Array
    g: Array
    residuals: Array
    infeasibility: Number

    @property
    def residual(self) -> Number:
        return max(self.residuals.max(), self.infeasibility)


@dataclasses.dataclass
class _Examination:
    problem: Problem
    A: Any
    y: Array
    x: Array
    digits: int | None = None
    arithmetic: Arithmetic = FLOAT

    def certificate(self, tol: float, guess: Array | None) -> Certificate:
        J, gamma = self.problem.J, self.problem.gamma
        with np.errstate(all="ignore"):
            self.at = at = Conditions(self.problem, self.x, self.digits)
            self.r = r = self.y - (
                self.A @ self.x if self.digits else self.problem.columns.times(self.x)
            )
            dual = self._best_dual(tol, 0 * r if guess is None else guess)
            if dual.residual <= tol:
                dual = self._judged_entry_by_entry(dual, tol)
            if (at.inside != self.x).any():
                r = self.y - self.A @ at.inside
            objective = J(at.inside, self.digits).sum() + (r @ r / (2 * gamma) if gamma else 0)
            gap = duality_gap(at, r, dual.nu, dual.g, self.arithmetic.eps) if J.convex else None
            # A search adds up g step by step, which would hide the rounding of nu itself.
            violation = at.violations(dual.g if gamma else self.A.T @ dual.nu).max()
            wide = gap is not None and not gap <= self._widest_gap(objective, tol)
        stationary = bool(dual.residual <= tol and objective < np.inf and not wide)
        verdict = Verdict.OPTIMAL if J.convex else Verdict.STATIONARY
        number = self.arithmetic.number
        return Certificate(
            verdict=verdict if stationary else Verdict.NOT_OPTIMAL,
            optimal=stationary and J.convex,
            stationary=stationary,
            residual=number(dual.residual),
            tol=tol,
            violation=number(violation),
            infeasibility=number(dual.infeasibility),
            objective=number(objective),
            gap=None if gap is None else number(gap),
            penalty=J.formula + (f" at lam = {J.fixed_lam:g}" if J.fixed_lam else ""),
            gamma=gamma,
            worst=tuple(np.argsort(-dual.residuals, kind="stable")[:5].tolist()),
            dual=dual.nu,
            x=self.x,
            correlations=dual.g,
            residuals=dual.residuals,
        )

    def _widest_gap(self, objective: Number, tol: float) -> float:
        """A share of the objective; or, if that all but vanishes, what a far finer error costs."""
        problem, at, tol = self.problem, self.at, max(tol, NEAR)
        penalty, fine = problem.J(at.floats), 1e-3 * tol
        terms = np.abs(penalty).sum() + abs(objective - penalty.sum())
        error = fine * np.linalg.norm(problem.y) + 1e-15 * problem.size(at.floats)
        reach = error / problem.norms
        beside = [problem.J(at.floats + side * reach) - penalty for side in (-1, 1)]
        squares = error**2 / problem.gamma if problem.gamma else 0
        return tol**0.5 * terms + squares + np.abs(beside).sum(where=np.isfinite(beside))

    def _judged_entry_by_entry(self, dual: _Dual, tol: float) -> _Dual:
        """Units of their own cost a pass over |A|, so they are used only where they can matter."""
        problem, at = self.problem, self.at
        if dual.residual * problem.size(at.floats) <= tol * problem.least_size:
            return dual
        at.units = problem.own_units(at.floats)
        dual = self._best_dual(tol, dual.nu)
        miss = np.abs(self.r - self.arithmetic.number(problem.gamma) * dual.nu)
        worst = (miss / problem.row_sizes(at.floats)).max()
        return dual._replace(infeasibility=max(dual.infeasibility, worst))

    def _best_dual(self, tol: float, guess: Array) -> _Dual:
        problem, found = self.problem, []
        if problem.gamma:
            nu = self.r / self.arithmetic.number(problem.gamma)
            if not self._is_blurred(plain := self._judged(nu, self.A.T @ nu), tol):
                return plain
            found.append(self._searched(plain, tol, problem.columns))
        if not found or found[0].residual > tol:
            first = self._judged(guess, self.A.T @ guess)
            found.append(self._searched(first, tol, problem.columns))
        if found[-1].infeasibility <= tol < found[-1].residual:
            for W, columns in problem.whitenings:
                found.append(self._searched(self._judged(0 * guess, 0 * self.x), tol, columns, W))
                if found[-1].residual <= tol:
                    break
        return min(found, key=lambda dual: dual.residual)

    def _judged(self, nu: Array, g: Array) -> _Dual:
        miss = self.r - self.arithmetic.number(self.problem.gamma) * nu
        y, size = self.problem.y, self.problem.size(self.at.floats)
        infeasibility = relative((miss @ miss) ** 0.5, np.linalg.norm(y) or size)
        if not self.problem.gamma:  # each equation may be in units of its own
            miss, y = (v / self.problem.columns.row_norms for v in (miss, y))
            size = float(np.linalg.norm(y) or np.linalg.norm(self.at.floats))
            infeasibility = max(infeasibility, relative((miss @ miss) ** 0.5, size))
        rounding = float(2 * self.arithmetic.eps * (nu @ nu) ** 0.5) * self.problem.norms
        return _Dual(nu, g, self.at.residuals(g, rounding), infeasibility)

    def _is_blurred(self, dual: _Dual, tol: float) -> bool:
        """Whether gamma is so small that errors in Ax far below `tol` explain the residual."""
        problem, eps = self.problem, self.arithmetic.eps
        noise = max(100 * eps, 1e-4 * tol) * problem.size(self.at.floats) / problem.gamma
        blur = noise * problem.norms / self.at.slope_units(dual.g)
        return bool(tol < dual.residual and (dual.residuals <= blur + tol).all())

    def _searched(self, best: _Dual, tol: float, columns: Columns, W: Array | None = None) -> _Dual:
        """Look for nu, first allowing x all the error that `tol` does, and then less and less."""
        width, last, floor = tol / 4, best, 1e4 * self.arithmetic.eps
        while best.residuals.max() > min(floor, tol):
            before = last.residuals.max()
            low, high = (bound - last.g for bound in self.at.bounds(width))
            if scale := np.abs(np.where(abs(m := np.clip(0, low, high)) < np.inf, m, 0)).max():
                bounds = ((bound / scale).astype(float) for bound in (low, high))
                step = scale * into_bounds(columns, *bounds)
                step = step if W is None else W.T @ step
                last = self._judged(last.nu + step, last.g + self.A.T @ step)
                best = min(best, last, key=lambda dual: dual.residual)
            if width >= floor and last.residuals.max() <= 4 * width:
                width = max(width * 1e-6, self.arithmetic.eps)
            elif not last.residuals.max() < 1e-3 * before:  # a step brings 13 digits at most
                break
        return best
