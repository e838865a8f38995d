"""What a run of ADMM carries from one step to the next."""

from functools import partial
from typing import NamedTuple

import numpy as np

from theory.algorithms.admm.residuals import Errors
from theory.algorithms.admm.single_pass import Iterate, combine
from theory.numerics.arithmetic import Array, Number


class Progress(NamedTuple):
    steps: int = 0
    errors: Errors = Errors()
    first_size: Number = 0.0


class Review(NamedTuple):
    """Where the run stood at its last review, and the sum of the `steps` points since."""

    point: Iterate
    total: Iterate
    error: Number = np.inf
    steps: int = 0


class Momentum(NamedTuple):
    previous: Iterate
    t: Number = 1.0
    moved: Number = np.inf


class ADMMState(NamedTuple):
    """`x` is the answer, which need not be the first of `blocks`."""

    x: Array
    rho: Number
    point: Iterate
    progress: Progress
    review: Review
    momentum: Momentum

    @property
    def blocks(self) -> list[Array]:
        return self.point.blocks

    @property
    def z(self) -> Array:
        return self.point.blocks[-1]

    @property
    def u(self) -> Array:
        return self.point.u


def with_rho(state: ADMMState, rho: Number) -> ADMMState:
    """The same true multiplier, rho u, under another rho."""
    point = state.point._replace(u=state.u * (state.rho / rho))
    t = either(rho == state.rho, state.momentum.t, 1.0)
    return state._replace(rho=rho, point=point, momentum=state.momentum._replace(t=t))


def undone_unless(good: Array, new: ADMMState, old: ADMMState) -> ADMMState:
    """The new state, but with the old point in each instance for which it is not good."""
    keep = partial(either, good)
    return new._replace(
        x=keep(new.x, old.x),
        point=combine(keep, new.point, old.point),
        progress=new.progress._replace(
            errors=Errors(*map(keep, new.progress.errors, old.progress.errors))
        ),
    )


def either(condition: Array, yes: Array | float, no: Array | float) -> Number:
    return np.where(condition, yes, no)[()]


def matching(array: Array, value: Number) -> Number:
    """A number, or one for each column, that leaves a float32 array in float32."""
    return float(value) if np.ndim(value) == 0 else np.asarray(value, array.dtype)
