"""Adaptive quadrature with one integral for each row, of weights that are given as logarithms."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from numpy.polynomial import legendre

from theory.numerics.arithmetic import Array
from theory.numerics.quadrature import gauss_rule

Integrand: TypeAlias = Callable[[Array, Array], tuple[Array, Iterable[Array | float]]]

_SPLITS = np.array([0, 1, 4, 7, 8]) / 8
_LOWEST = -1e308  # the scale of a row that has no weight
_TOLERANCE = 1e-11
_MOST_ROUNDS = 32


def _rule() -> tuple[Array, Array]:
    """Gauss-Legendre, with a node at each end, since a jump could hide outside the others.

    The columns give the mean, the two top Legendre terms, and the surprise at either end.
    """
    nodes, weights = gauss_rule()
    ends, degree = np.array([1e-9, 1 - 1e-9]), len(nodes) - 1
    at_nodes, at_ends = (legendre.legvander(2 * t - 1, degree) for t in (nodes, ends))
    surprises = nodes[0] * np.vstack([np.linalg.solve(at_nodes.T, at_ends.T), -np.eye(2)])
    return np.append(nodes, ends), np.hstack([np.pad(weights, [(0, 2), (0, 0)]), surprises])


_NODES, _WEIGHTS = _rule()


def distinct(edges: Array) -> Array:
    """Each row sorted, without repeats but for those of its last value that fill it."""
    edges = np.sort(edges)
    repeated = np.diff(edges, prepend=-np.inf) == 0
    return np.sort(np.where(repeated, edges[:, -1:], edges))[:, : (~repeated).sum(axis=1).max()]


@np.errstate(all="ignore")
def integrate_rows(
    f: Integrand,
    edges: Array,
    kept: Array | bool = True,
    pooled: bool = False,
    noise: float = 0.0,
    analytic: bool = True,
) -> tuple[Array, Array]:
    """The integrals over each row of `edges`, as a log-scale by row and totals by function and row.

    `f(t, row)` takes nodes with one panel to a line, and the row of each panel. It gives the log of
    a weight, and the functions that it weighs. Panels that are not `kept` are left out. If
    `pooled`, errors are judged against the sum of all rows. `noise` is the relative rounding error
    of f, and `analytic` says that its jumps and kinks are all among the edges. An integral
    that diverges at a pole is infinite.
    """
    count, scale, totals, sizes = len(edges), np.full(len(edges), _LOWEST), 0.0, 0.0
    rows, column = np.nonzero((edges[:, 1:] > edges[:, :-1]) & kept)
    lo, hi, most = (
        edges[rows, column],
        edges[rows, column + 1],
        (2 if analytic else 12) * len(rows) + 200,
    )

    def by_row(values: Array) -> Array:
        return np.array([np.bincount(rows, each, count) for each in values])

    for done in range(1, _MOST_ROUNDS + 1):
        width = (hi - lo)[:, None]
        logs, functions = f(lo[:, None] + width * _NODES, rows)
        before, scale = scale, scale.copy()
        np.maximum.at(scale, rows, logs.max(axis=1))
        scale = np.full(count, scale.max()) if pooled else scale
        totals, sizes = (part * np.exp(before - scale) for part in (totals, sizes))
        weight = np.exp(logs - scale[rows, None]) * width
        values = np.array([weight * function for function in functions])
        values[:, weight == 0] = 0
        sums, bulk = values @ _WEIGHTS, np.abs(values) @ _WEIGHTS[:, 0]
        size = sizes + by_row(bulk)
        size = size.sum(axis=1, keepdims=True) if pooled else size[:, rows]
        errors = np.abs(sums[..., 1:]).sum(axis=2)
        errors[errors <= noise * size] = 0
        if analytic and done <= 3:  # the error is about the square of the terms just resolved
            errors *= np.fmin(1, 10 * errors / bulk)
        rough = (errors > _TOLERANCE * size).any(axis=0)
        rough &= rough.sum() < most  # ever more of them mean rounding, which splitting cannot cure
        if (last := rough & ((hi - lo < 1e-13 * np.abs(lo)) | (done == _MOST_ROUNDS))).any():
            sums[last & (errors > 1e-4 * size), 0] = np.inf  # a pole
            rough &= ~last
        totals = totals + by_row(np.where(rough, 0, sums[..., 0]))
        if not rough.any():
            break
        sizes = sizes + by_row(np.where(rough, 0, bulk))
        cuts = lo[rough, None] + width[rough] * _SPLITS
        lo, hi, rows = cuts[:, :-1].ravel(), cuts[:, 1:].ravel(), rows[rough].repeat(4)
    return scale, np.asarray(totals)
