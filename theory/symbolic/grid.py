"""Points that resolve a smooth function on an interval, at every scale about its special points."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from theory.numerics.arithmetic import Array

# Sparse beyond _FAR, where float64 tends to overflow and each point then costs a call to mpmath.
_OFFSETS = 2.0 ** np.r_[-996:-68:4, -68:68:0.25, 68:260:4, 260, 500, 996]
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


def extrema(f: Callable[[Any], Any], points: Array, values: Array) -> list[float]:
    """Where f, which has `values` on the grid, turns round; rounding noise is passed over."""
    with np.errstate(all="ignore"):
        rise = np.diff(values)
        moving = np.flatnonzero(np.abs(rise) > 1e-9 * np.abs(values[1:]) + 1e-290)
    upwards = rise[moving] > 0
    turns = np.flatnonzero(upwards[1:] != upwards[:-1])
    largest = turns[np.argsort(-np.abs(values[moving[turns] + 1]))[:_MOST_EXTREMA]]
    return sorted(
        _peak(f, points[moving[i]], points[moving[i + 1] + 1], 1 if upwards[i] else -1)
        for i in largest
        if abs(points[moving[i] + 1]) < _FAR
    )


def _peak(f: Callable[[Any], Any], lo: float, hi: float, sign: int) -> float:
    for _ in range(6):
        points = np.linspace(lo, hi, 65)
        best = int(np.argmax(sign * f(points)))
        lo, hi = points[max(best - 1, 0)], points[min(best + 1, 64)]
    return float(points[best])
