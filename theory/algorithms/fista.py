"""Iterative thresholding with Nesterov's momentum."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from theory.algorithms.ista import ISTA
from theory.algorithms.nesterov import momentum
from theory.matrices.data import Data
from theory.numerics.arithmetic import Array, Number, relative, rms


class FISTAState(NamedTuple):
    x: Array
    h: Array  # what was denoised to give x
    ahead: Array  # where the next step starts
    t: Number
    scale: Number


@dataclass(frozen=True, init=False)
class FISTA(ISTA):
    """ISTA's step, taken from a point v ahead of x:

        x' <- eta(v + s A^T (y - A v); s gamma)
        t' <- (1 + sqrt(1 + 4 t^2))/2
        v  <- x' + (t - 1)/t' (x' - x)

    With `restart`, t returns to 1 whenever the step opposes the momentum.
    """

    restart: bool

    def __init__(
        self,
        penalty: Any,
        gamma: float = 0.0,
        step_size: float | None = None,
        lam: float | None = None,
        restart: bool = False,
    ) -> None:
        super().__init__(penalty, gamma, step_size, lam)
        vars(self).update(restart=bool(restart))

    def start(self, data: Data, x: Array | None = None) -> FISTAState:
        plain = super().start(data, x)
        return FISTAState(plain.x, plain.h, plain.x, np.ones_like(plain.x[0])[()], plain.scale)

    def step(self, data: Data, state: FISTAState) -> FISTAState:
        (x, h), t = self.descend(data, state.ahead), state.t
        if self.restart:
            t = np.where(((state.ahead - x) * (x - state.x)).sum(axis=0) > 0, 1, t)
        t_next, weight = momentum(t)
        return FISTAState(x, h, x + weight * (x - state.x), t_next, state.scale)

    def residuals(self, data: Data, old: FISTAState, new: FISTAState) -> dict[str, Number]:
        """x itself stands still whenever the momentum turns, so measure the step from v."""
        return {"x": relative(rms(new.x - old.ahead), new.scale)}
