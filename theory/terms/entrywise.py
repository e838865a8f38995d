"""The prox with its own lam for each entry, as batches and belief propagation need it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from theory.numerics.arithmetic import Array, clip
from theory.numerics.roots import bisect_floats
from theory.terms.shape import Arc, Shape


def ramp_prox(shape: Shape, h: Array, lam: Any, out: Array) -> Array:
    """For convex piecewise-quadratic J: one clipped line for each arc, added up from zero."""
    origin = clip(0.0, *shape.domain)
    if not shape.arcs:
        out[...] = 0 * h
    for number, arc in enumerate(shape.arcs):
        ramp = np.subtract(h, lam * arc.intercept, out=np.empty_like(out) if number else out)
        if arc.lo.curvature:
            ramp /= 1 + lam * arc.lo.curvature
        if arc.lo.x > -math.inf or arc.hi.x < math.inf:
            ramp.clip(arc.lo.x, arc.hi.x, out=ramp)
        if foot := clip(origin, arc.lo.x, arc.hi.x):
            ramp -= foot
        if number:
            out += ramp
    if origin:
        out += origin
    if any(0 < abs(end) < math.inf for end in shape.domain):
        out.clip(*shape.domain, out=out)  # the sum may round past an end
    return out


def ramp_slopes(shape: Shape, h: Array, lam: Any) -> Iterator[tuple[Any, Array]]:
    """For convex piecewise-quadratic J: each arc's slope, and the entries of h that have it."""
    knots = {knot.x: knot for knot in shape.knots}
    for arc in shape.arcs:
        start, stop = knots.get(arc.lo.x), knots.get(arc.hi.x)
        sides = [h < stop.x + lam * stop.left] if stop else []
        if start:
            beyond = np.greater if start.left < start.right else np.greater_equal
            sides.append(beyond(h, start.x + lam * start.right))
        inside = sides[0] & sides[1] if len(sides) == 2 else sides[0] if sides else h == h
        yield 1 / (1 + lam * arc.lo.curvature), inside


def searched_prox(shape: Shape, h: Array, lam: Array) -> tuple[Array, Array]:
    """For any J: the best of all local minimisers, and the slope there."""
    best, slope, least = (np.full(h.shape, start) for start in (np.nan, np.nan, np.inf))
    with np.errstate(all="ignore"):
        for x, value, gain, stationary in _candidates(shape, h, lam):
            objective = (x - h) ** 2 / (2 * lam) + value
            # Near a knot objectives tie in rounding; then stationarity decides.
            objective += ~stationary * 1e-12 * (np.abs(objective) + np.abs(value) + 1e-280)
            better = objective < least
            best, slope = np.where(better, x, best), np.where(better, gain, slope)
            least = np.where(better, objective, least)
    return best, slope


def _candidates(shape: Shape, h: Array, lam: Array) -> Iterator[tuple[Any, Any, Any, Array]]:
    for knot in shape.knots:
        stationary = (lam * knot.left <= h - knot.x) & (h - knot.x <= lam * knot.right)
        yield knot.x, knot.value, 0.0, stationary
    for arc in shape.arcs:
        for x in _local_minimisers(arc, h, lam):
            gain = 1 / (1 + lam * arc.curvature(x))
            usable = (arc.lo.x < x) & (x < arc.hi.x) & (gain >= 0)
            excess = x - h + lam * arc.slope(x)
            stationary = np.abs(excess * gain) <= 1e-13 * (np.abs(x) + np.abs(h) * gain)
            yield x, np.where(usable, arc.value(x), np.inf), gain, stationary


def _local_minimisers(arc: Arc, h: Array, lam: Array) -> Iterator[Array]:
    """Where J'' is monotone there is at most one."""
    if arc.quadratic:
        yield (h - lam * arc.intercept) / (1 + lam * arc.lo.curvature)
        return
    bends = arc.table.bends if arc.least_curvature < 0 else []
    ends = np.array([arc.table.x[0], *bends, arc.table.x[-1]])
    for lo, hi, rise in zip(ends, ends[1:], np.diff(arc.curvature(ends)), strict=False):

        def is_below(x: Array, rising: bool = rise > 0) -> Array:
            return np.where(lam * arc.curvature(x) > -1, x + lam * arc.slope(x) < h, rising)

        yield bisect_floats(is_below, np.full(h.shape, lo), np.full(h.shape, hi))
