"""Points that resolve a smooth function on an interval, at every scale about its special points."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from theory.numerics.arithmetic import Array

# Sparse beyond _FAR, where float64 tends to overflow and each point then costs a call to mpmath.
_OFFSETS = 2.0 ** np.r_[-996:-68:4, -68:68:0.25, 68:260:4, 260, 500, 996]
_FEWER = 2.0 ** np.r_[-68:-12:2, -12:12:0.25, 12:68:2]
_FAR = 2.0**260
_MOST_EXTREMA = 64


@lru_cache(maxsize=256)
def graded_grid(lo: float, hi: float, anchors: tuple[float, ...]) -> Array:
    """Sorted points strictly between lo and hi, geometric about the ends, 0 and each anchor."""
    centres = np.array([c for c in {lo, hi, 0.0, *anchors} if np.isfinite(c)])
    around = centres[:, None] + np.concatenate([-_OFFSETS, [0], _OFFSETS])
    even = np.linspace(lo, hi, 513) if np.isfinite(hi - lo) else np.empty(0)
    points = np.unique(np.concatenate([around.ravel(), even]))
    points = points[(lo < points) & (points < hi)]
    # Far from the centres their grids almost coincide, which would hide an extremum in rounding.
    reach = np.abs(points[:, None] - centres).min(axis=1)
    return points[np.diff(points, prepend=-np.inf) > 1e-3 * reach]


def graded_grids(lo: Array, hi: Array, anchors: list[Array]) -> Array:
    """A shorter grid for each of many intervals, in rows. NaN fills the end of a row."""
    centres = np.array([c for c in (lo, hi, np.zeros_like(lo), *anchors) if np.isfinite(c).all()])
    points = (centres.T[:, :, None] + np.r_[-_FEWER, 0, _FEWER]).reshape(len(lo), -1)
    return np.sort(np.where((lo[:, None] < points) & (points < hi[:, None]), points, np.nan))


@np.errstate(all="ignore")
def extrema(f: Callable[[Array, Array], Array], points: Array) -> tuple[Array, Array]:
    """The rows and places at which f(x, row) turns round; rounding noise is passed over."""
    values = f(points, np.arange(len(points))[:, None])
    rise = np.diff(values)
    row, cell = np.nonzero(np.abs(rise) > 1e-9 * np.abs(values[:, 1:]) + 1e-290)
    sign = np.sign(rise[row, cell])
    turns = np.flatnonzero((sign[1:] != sign[:-1]) & (row[1:] == row[:-1]))
    order = np.argsort(-np.abs(values[row[turns], cell[turns] + 1]))
    turns = np.sort(turns[order[: _MOST_EXTREMA * len(points)]])
    turns = turns[np.abs(points[row[turns], cell[turns] + 1]) < _FAR]
    row, each = row[turns], np.arange(len(turns))
    lo, hi = points[row, cell[turns]], points[row, cell[turns + 1] + 1]
    for _ in range(6):
        x = np.linspace(lo, hi, 65, axis=1)
        best = np.argmax(sign[turns, None] * f(x, row[:, None]), axis=1)
        lo, hi = x[each, np.maximum(best - 1, 0)], x[each, np.minimum(best + 1, 64)]
    return row, x[each, best]
