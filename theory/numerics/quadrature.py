"""Adaptive Gauss-Legendre quadrature over many panels at once, in either arithmetic."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from theory.numerics.arithmetic import FLOAT, Arithmetic, Array, Number, precision

# Graded towards both ends, where singularities sit.
_SPLITS = np.array([0, 1, 4, 16, 32, 48, 60, 63, 64]) / 64
_MOST_SPLIT = 400
_GRADES = np.array([0.4, 1, 2, 4, 6, *(10 * 2.5 ** np.arange(36))])


class Integral(NamedTuple):
    totals: Array
    edges: Array  # of the panels that were needed


@lru_cache(maxsize=8)
def gauss_rule(digits: int | None = None) -> tuple[Array, Array]:
    """Nodes on [0, 1], and columns of weights: for the mean, and the two top Legendre terms."""
    order = 16 if digits is None else digits
    with precision(digits) as arithmetic:
        t = arithmetic.array(legendre.leggauss(order)[0])
        for _ in range(1 if digits is None else digits.bit_length()):
            p = legendre.legvander(t, order)
            derivative = order * (t * p[:, -1] - p[:, -2]) / (t * t - 1)
            t = t - p[:, -1] / derivative
        w = 1 / ((1 - t * t) * derivative**2)
        tail = [(2 * k + 1) * w * p[:, k] for k in (order - 1, order - 2)]
        return (t + 1) / 2, np.stack([w, *tail], axis=1)


def integrate(
    f: Callable[[Array, Array], list[Array]],
    edges: Array,
    arithmetic: Arithmetic = FLOAT,
    beside: Array | float = 0.0,
) -> Integral:
    """Sums, over the rows of `edges`, the integrals of several functions between those edges.

    `f(t, row)` takes nodes with one panel to a line, and the row that each panel came from.
    Errors are judged against the totals plus `beside`, the rest of the sum that they will join.
    """
    nodes, weights = gauss_rule(arithmetic.digits)
    # The error of the rule is far below the coefficients that it just resolves.
    tolerance = 1e-9 if arithmetic.digits is None else arithmetic.eps**0.7
    rows, totals, used = np.arange(len(edges)), 0, []
    for rounds_left in range(12 + (arithmetic.digits or 0), -1, -1):
        row, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
        lo, rows = edges[row, column, None], rows[row]
        width = edges[row, column + 1, None] - lo
        sums = np.array(f(lo + width * nodes, rows[:, None])) @ weights * width
        size = np.abs(totals + sums[..., 0].sum(axis=1)) + beside
        errors = np.abs(sums[..., 1]) + np.abs(sums[..., 2])
        rough = (errors > tolerance * size[:, None]).any(axis=0)
        used.append(lo.ravel())
        # Many rough panels at a late round mean rounding noise, which splitting cannot cure.
        if not rough.any() or not rounds_left or (len(used) > 2 and rough.sum() > _MOST_SPLIT):
            break
        totals = totals + sums[:, ~rough, 0].sum(axis=1)
        edges, rows = lo[rough] + width[rough] * _SPLITS, rows[rough]
    return Integral(totals + sums[..., 0].sum(axis=1), np.concatenate(used))


def graded_about(landmarks: Array | list[Number], width: Number, reach: Number) -> Array:
    """Edges for features of this width at the landmarks, spreading out as far as `reach`."""
    steps = _GRADES[: _GRADES.searchsorted(float(reach / width))] * width
    return np.add.outer(landmarks, np.concatenate([-steps, [0], steps])).ravel()
