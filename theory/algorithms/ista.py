"""Iterative thresholding: the proximal gradient method."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from theory.base import inputs
from theory.base.errors import InputError
from theory.matrices.data import Data
from theory.numerics.arithmetic import Array, Number, relative, rms
from theory.terms.penalty import Penalty, fixed_penalty


class ISTAState(NamedTuple):
    x: Array
    h: Array  # what was denoised to give x
    scale: Number  # the size of x that the data suggest


@dataclass(frozen=True, init=False)
class ISTA:
    """AMP without the Onsager term, with a fixed threshold and a step s that is safe for any A.

        h = x + s A^T (y - A x)
        x <- eta(h; s gamma)

    `step_size` is 1/|A|^2 unless given. `lam` fixes the lam in a formula that contains it.
    """

    penalty: Penalty
    gamma: float
    step_size: float | None

    def __init__(
        self,
        penalty: Any,
        gamma: float = 0.0,
        step_size: float | None = None,
        lam: float | None = None,
    ) -> None:
        penalty, gamma = fixed_penalty(penalty, lam), inputs.non_negative("gamma", gamma)
        if not gamma:
            raise InputError(
                f"{type(self).__name__} needs gamma > 0; for gamma = 0 use AMP, VAMP or ADMM"
            )
        if step_size is not None:
            step_size = inputs.positive("step_size", step_size)
        vars(self).update(penalty=penalty, gamma=gamma, step_size=step_size)

    def start(self, data: Data, x: Array | None = None) -> Any:
        x, _ = data.at_start(x)
        size = rms(data.y) * data.A.alpha**0.5 / (data.A.norm or 1)
        return ISTAState(x, x, np.maximum(size, rms(x)))

    def descend(self, data: Data, point: Array) -> tuple[Array, Array]:
        """One step from `point`: the new x, and the h that it came from."""
        A, y = data.A, data.y
        s = self.step_size or min(1 / (A.norm or 1) ** 2, self.penalty.max_lam / (2 * self.gamma))
        h = point + A.T @ (s * (y - A @ point))
        return self.penalty.prox(h, s * self.gamma), h

    def step(self, data: Data, state: Any) -> Any:
        return ISTAState(*self.descend(data, state.x), state.scale)

    def residuals(self, data: Data, old: Any, new: Any) -> dict[str, Number]:
        return {"x": relative(rms(new.x - old.x), new.scale)}
