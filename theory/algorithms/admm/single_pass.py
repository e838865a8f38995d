"""One pass of ADMM over the blocks. Every variant and application takes its steps here."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from theory.algorithms.admm.splitting import Split
from theory.numerics.arithmetic import Array, Number


class Iterate(NamedTuple):
    """The x_i, their images A_i x_i, and the scaled multiplier u. The true one is rho u."""

    blocks: list[Array]
    images: list[Array]
    u: Array


def point_at(split: Split, blocks: list[Array], u: Array) -> Iterate:
    images = [block.image(x) for block, x in zip(split.blocks, blocks, strict=True)]
    return Iterate(blocks, images, u)


def combine(function: Callable[[Array, Array], Array], a: Iterate, b: Iterate) -> Iterate:
    blocks, images = map(function, a.blocks, b.blocks), map(function, a.images, b.images)
    return Iterate(list(blocks), list(images), function(a.u, b.u))


def take_pass(
    split: Split, old: Iterate, rho: Number, relaxation: float = 1, order: Iterable[int] = (0, 1)
) -> tuple[Iterate, dict[int, Array]]:
    """The next point, and the target at which each block aimed. For two blocks:

    x <- argmin f(x) + (rho/2) |Ax + Bz - c + u|^2
    u <- u + (relaxation - 1) (Ax + Bz - c)
    z <- argmin g(z) + (rho/2) |Ax + Bz - c + u|^2
    u <- u + Ax + Bz - c
    """
    blocks, images, slack = list(old.blocks), list(old.images), split.c - old.u
    targets: dict[int, Array] = {}
    for i in order:
        others = images[:i] + images[i + 1 :]
        rest = sum(others[1:], others[0])
        if relaxation != 1 and len(targets) == 1:
            slack -= _overshoot(rest + images[i], split.c, relaxation)
        targets[i] = slack - rest
        blocks[i] = split.blocks[i].update(targets[i], rho, blocks[i], images[i])
        images[i] = split.blocks[i].image(blocks[i])
    return Iterate(blocks, images, images[i] - targets[i]), targets


def _overshoot(total: Array, c: Array, relaxation: float) -> Array:
    # In place: on a large image, fresh memory costs more than the arithmetic.
    total -= c
    total *= relaxation - 1
    return total
