"""The primal-dual method of Chambolle and Pock for  min |y - Ax|^2/(2 gamma) + sum J(x_i)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from theory.algorithms.admm.method import natural_lam
from theory.algorithms.admm.residuals import beyond_rounding
from theory.base import inputs
from theory.matrices.data import Data
from theory.numerics.arithmetic import Array, Number, relative, rms
from theory.terms.penalty import fixed_penalty


class PrimalDualState(NamedTuple):
    x: Array
    nu: Array
    fitted: Array  # A x
    pull: Array  # A^T nu
    tau: Number


@dataclass(frozen=True)
class ChambollePock:
    """With the dual variable nu, and sigma = 0.98/(tau |A|^2):

        x' <- eta(x + tau A^T nu; tau)
        nu <- (nu + sigma (y - A (2x' - x)))/(1 + sigma gamma)

    It needs no linear solve, and takes gamma = 0. Left out, tau follows the scale of the data.
    """

    penalty: Any
    gamma: float = 0.0
    tau: float | None = None
    lam: float | None = None

    def __post_init__(self) -> None:
        vars(self).update(
            penalty=fixed_penalty(self.penalty, self.lam),
            gamma=inputs.non_negative("gamma", self.gamma),
            tau=None if self.tau is None else inputs.positive("tau", self.tau),
        )

    def start(self, data: Data, x: Array | None = None) -> PrimalDualState:
        A, y = data.A, data.y
        tau = self.tau or (natural_lam(self.penalty, data) / 4).astype(y.dtype)
        gain = 1 / self.gamma if self.gamma and x is not None else 0  # holds a minimiser still
        x, residual = data.at_start(x)
        return PrimalDualState(x, gain * residual, y - residual, A.T @ (gain * residual), tau)

    def step(self, data: Data, state: PrimalDualState) -> PrimalDualState:
        A, y, tau = data.A, data.y, self.tau or state.tau
        sigma = 0.98 / (tau * (A.norm or 1) ** 2)
        x = self.penalty.prox(state.x + tau * state.pull, tau)
        fitted = A @ x
        nu = (state.nu + sigma * (y - 2 * fitted + state.fitted)) / (1 + sigma * self.gamma)
        return PrimalDualState(x, nu, fitted, A.T @ nu, tau)

    def residuals(
        self, data: Data, old: PrimalDualState, new: PrimalDualState
    ) -> dict[str, Number]:
        """The distances from y - Ax = gamma nu and from A^T nu = J'(x)."""
        misfit = rms(data.y - new.fitted - self.gamma * new.nu)
        imbalance = rms((old.x - new.x) / new.tau + old.pull - new.pull)
        imbalance = beyond_rounding(imbalance, rms(new.x) / new.tau + rms(new.pull), new.x)
        return {
            "primal": relative(misfit, rms(data.y)),
            "dual": relative(imbalance, np.maximum(rms(new.pull), imbalance)),
        }
