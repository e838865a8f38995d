"""Newton's method for  f(x) + sum weight_i |x_i|,  to finish what ADMM has nearly found."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from theory.numerics.arithmetic import Array


class Local(NamedTuple):
    """f near a point. `solve(free, b)` inverts the Hessian of the entries marked as free."""

    value: float
    gradient: Array
    solve: Callable[[Array, Array], Array]


def refinements(
    f: Callable[[Array], Local | None], weights: Array, x: Array, rounds: int
) -> Iterator[tuple[Array, Array]]:
    """Better and better x, each with the gradient of f, for as long as they come easily.

    With the signs fixed the objective is smooth. An entry that would change sign stops at zero,
    and a zero is set free if its gradient exceeds its weight. f is None outside its domain.
    """
    if not (here := f(x)):
        return
    for _ in range(rounds):
        free = (x != 0) | (np.abs(here.gradient) > weights)
        slopes = np.where(x == 0, -np.sign(here.gradient), np.sign(x)) * weights
        for _ in range(3):  # a freed zero that sets off the wrong way is held again
            step = -here.solve(free, free * (here.gradient + slopes))
            if not (backwards := (x == 0) & (step * slopes < 0)).any():
                break
            free &= ~backwards
        level = here.value + np.vdot(weights, np.abs(x))
        for trial in _trials(x, step, slopes):
            here = f(trial)
            if here and here.value + np.vdot(weights, np.abs(trial)) < level + 1e-13 * abs(level):
                break
        else:
            return
        yield (x := trial), here.gradient


def _trials(x: Array, step: Array, slopes: Array) -> Iterator[Array]:
    """Ever shorter steps. The one that ends at the first new zero is bent by no other."""
    crossing = (x * step < 0) & (slopes != 0)
    first_zero = (-x[crossing] / step[crossing]).min(initial=1) * (1 + 1e-12)
    for length in sorted({1, 0.5, 0.25, 0.1, min(first_zero, 1)}, reverse=True):
        trial = x + length * step
        yield np.where(trial * slopes < 0, 0, trial)
