"""ADMM for  min |y - Ax|^2/(2 gamma) + sum J(x_i):  the LASSO, basis pursuit and their kin."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from theory.algorithms.admm.fitting import LeastSquares
from theory.algorithms.admm.general import GeneralADMM
from theory.algorithms.admm.splitting import Block, Split
from theory.algorithms.admm.state import ADMMState
from theory.base import inputs
from theory.base.errors import InputError
from theory.matrices.data import Data
from theory.numerics.arithmetic import Array, Number, relative, rms
from theory.terms.penalty import Penalty, fixed_penalty


@dataclass(frozen=True, init=False)
class ADMM(GeneralADMM):
    """The split f = |y - Ax|^2/(2 gamma), g = sum J, x = z. It starts at zero and reports z.

        x <- v + A^T (A A^T + gamma rho I)^+ (y - Av),        v = z - u
        z <- eta(x + u; 1/rho)
        u <- u + x - z

    A given `rho` means exactly that; left out, the method tunes itself. `linearised` splits at
    Ax = z instead, which needs no linear solve. `lam` fixes a `lam` in the penalty's formula.
    The other options are those of `GeneralADMM`: adaptive, relaxation, accelerated, order, seed.
    """

    penalty: Penalty
    gamma: float
    linearised: bool

    def __init__(
        self,
        penalty: Any,
        gamma: float = 0.0,
        rho: float | None = None,
        *,
        lam: float | None = None,
        linearised: bool = False,
        **variant: Any,
    ) -> None:
        penalty, gamma = fixed_penalty(penalty, lam), inputs.non_negative("gamma", gamma)
        vars(self).update(penalty=penalty, gamma=gamma, linearised=bool(linearised))
        super().__init__(rho=rho, **variant)

    def split(self, problem: Data) -> Split:
        A, y, gamma = problem.A, problem.y, self.gamma
        if self.linearised:
            fit = Block(lambda h, lam: y + (h - y) * (gamma / (gamma + lam)), -1)
            return Split([Block(self.penalty, A), fit], np.zeros_like(y), answer=0)
        zero = np.zeros_like(y, shape=(A.shape[1], *y.shape[1:]))
        return Split([Block(LeastSquares(problem, gamma)), Block(self.penalty, -1)], zero)

    def start(self, problem: Data, x: Any = None, u: Any = None) -> ADMMState:
        """The state at z = `x`. Unless `u` is given, it is the one that holds a minimiser still."""
        split = self.split(problem)
        if self.gamma == 0 and not self.linearised:
            _require_a_solution(problem)
        # A nonconvex run that starts with a low threshold is caught on too large a support.
        guess = (1 if split.convex else 0.25) / natural_lam(self.penalty, problem)
        rho = self._safe(split, guess / problem.A.norm**2 if self.linearised else guess)
        if x is None:
            return self._state_at(split, split.zeros(), split.checked_multiplier(u), rho)
        x = np.asarray(x, problem.y.dtype)
        blocks = [x, problem.A @ x if self.linearised else x]
        u = self._multiplier(problem, x) / rho if u is None else split.checked_multiplier(u)
        return self._state_at(split, blocks, u, rho)

    def _multiplier(self, data: Data, x: Array) -> Array:
        nu = (data.y - data.A @ x) * (1 / self.gamma if self.gamma else 0)
        if self.linearised:
            return -nu
        nearest = np.clip(data.A.T @ nu, *self.penalty.subgradient(x))
        return np.nan_to_num(nearest, posinf=0, neginf=0).astype(x.dtype)


def natural_lam(penalty: Penalty, data: Data) -> Number:
    """The threshold that matches the size of x after one step of steepest descent on |y - Ax|^2."""
    gradient = data.A.T @ data.y
    size = rms(gradient) * relative(rms(gradient), rms(data.A @ gradient)) ** 2 / data.A.alpha
    return np.vectorize(lambda one: penalty.first_lam(float(one), 1.0), [float])(size)[()]


def _require_a_solution(data: Data) -> None:
    """The x step would otherwise settle, silently, for a least-squares solution."""
    miss = relative(rms(data.y - data.A @ data.A.ridge_solve(data.y, 0.0)), rms(data.y))
    if np.any(miss > np.finfo(data.y.dtype).eps ** 0.4):
        raise InputError(
            f"Ax = y has no solution: the best x misses y by {np.max(miss):.2g} of its size. "
            "Give a positive gamma"
        )
