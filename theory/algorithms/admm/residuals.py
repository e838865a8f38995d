"""How far a pass of ADMM is from the KKT conditions, in a form that has no units."""

from typing import NamedTuple

import numpy as np

from theory.algorithms.admm.single_pass import Iterate
from theory.algorithms.admm.splitting import Split
from theory.numerics.arithmetic import Array, Number, relative, rms

ROUNDING = 50  # units in the last place
BLOW_UP = 1e6  # growth beyond the first iterate. That of a convex run is at most linear


class Errors(NamedTuple):
    """`primal` and `dual` are relative. `total` is both together, in the units of c."""

    primal: Number = np.inf
    dual: Number = np.inf
    total: Number = np.inf


def beyond_rounding(error: Number, magnitude: Number, like: Array) -> Number:
    """What is left of an error after the rounding of terms as large as `magnitude`.

    A residual is relative to x or to the multiplier, and either may be zero at the solution.
    Any more generous floor would let a badly chosen step size pass for convergence.
    """
    return np.maximum(error - ROUNDING * np.finfo(like.dtype).eps * magnitude, 0)


def sizes(split: Split, point: Iterate) -> tuple[Number, Number]:
    """That of the largest term in the constraint, and that of u."""
    return np.maximum.reduce([rms(term) for term in (*point.images, split.c)]), rms(point.u)


def errors(
    split: Split, old: Iterate, new: Iterate, targets: dict[int, Array], first: Number
) -> Errors:
    """|Ax + Bz - c| over its largest term, and the worst |f_i'(x_i)/rho + A_i^T u| / |A_i| |u|.

    `first` is the size of the first iterate. Beside it, a run can blow up or shrink to nothing.
    """
    terms, multiplier = sizes(split, new)
    alive = beyond_rounding(terms + multiplier, first, new.u) != 0
    infeasible = rms(sum(new.images, -split.c))
    unbalanced = np.maximum.reduce([_imbalance(split, old, new, *aim) for aim in targets.items()])
    primal, dual = (
        alive * beyond_rounding(error, terms + multiplier, new.u)
        for error in (infeasible, unbalanced)
    )
    return Errors(
        relative(primal, np.minimum(terms, BLOW_UP * first)),
        relative(dual, np.maximum(multiplier, dual)),
        np.hypot(primal, dual),
    )


def _imbalance(split: Split, old: Iterate, new: Iterate, i: int, target: Array) -> Number:
    """An update reveals a subgradient of its f_i, so this one formula serves every variant.

    In the plain method it is the usual A^T B (z - z_old) for x, and zero for z.
    """
    block = split.blocks[i]
    if block.linearised:
        moved = block.norm**2 * (new.blocks[i] - old.blocks[i])
        defect = block.pull_back(new.u + target - old.images[i]) - moved
    else:
        defect = block.pull_back(new.u + target - new.images[i])
    return relative(rms(defect) * (len(defect) / len(target)) ** 0.5, block.norm)


def movement(split: Split, old: Iterate, new: Iterate) -> tuple[Number, Number]:
    """How far the blocks and the multiplier moved, in the metric in which ADMM contracts."""
    squares = 0.0
    for i, block in enumerate(split.blocks):
        if block.linearised:
            moved = new.blocks[i] - old.blocks[i]
            squares += (block.norm * rms(moved)) ** 2 * len(moved) / len(new.u)
        elif i > 0:  # an exact first block is computed afresh from the others
            squares += rms(new.images[i] - old.images[i]) ** 2
    return squares**0.5, rms(new.u - old.u)
