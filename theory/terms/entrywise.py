"""The prox with its own lam for each entry, as batches and belief propagation need it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from theory.numerics.arithmetic import FLOAT, Array, clip
from theory.numerics.roots import bisect_floats
from theory.symbolic.language import LAM
from theory.terms.branches import convex_stretches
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


def net(a: Any, b: Any) -> Array:
    """a + b, which is zero if no more than rounding is left of it."""
    return np.where(np.abs(a + b) < 4 * FLOAT.eps * np.abs(b), 0.0, a + b)


def minimum(shape: Shape, tilt: Array) -> tuple[Array, Array, Array]:
    """The least and the greatest minimiser of J(x) + tilt x, and its infimum.

    Where that is only approached, both are the infinity at which it is.
    """
    lo, hi, least = (np.full(tilt.shape, start) for start in (np.inf, -np.inf, np.inf))
    with np.errstate(all="ignore"):
        for first, last, value in _stationary_sets(shape, tilt):
            tied = np.abs(value - least) < 1e-13 * (np.abs(value) + np.abs(tilt * first + 1e-280))
            tied |= (value == least) & (value < np.inf)
            better = ~tied & (value < least)
            lo = np.where(better, first, np.where(tied, np.minimum(lo, first), lo))
            hi = np.where(better, last, np.where(tied, np.maximum(hi, last), hi))
            least = np.where(better, value, least)
        for side, asymptote in zip((-1, 1), shape.layout.asymptotes, strict=True):
            if shape.domain[side > 0] == side * math.inf:
                end = shape.arcs[-1].hi if side > 0 else shape.arcs[0].lo
                rise = side * net(end.slope, tilt)
                level = float(asymptote.subs(LAM, shape.lam))
                value = np.where(rise == 0, level, rise * np.inf)
                better = net(value, -least) < 0
                lo, hi = (np.where(better, end.x, x) for x in (lo, hi))
                least = np.where(better, value, least)
    return lo, hi, least


def _stationary_sets(shape: Shape, tilt: Array) -> Iterator[tuple[Any, Any, Array]]:
    """The ends of each set of local minimisers, and the value there: inf if there is none."""
    for x, value, left, right in shape.knots:
        held = (net(left, tilt) <= 0) & (net(right, tilt) >= 0)
        yield x, x, np.where(held, value + tilt * x, np.inf)
    for arc in shape.arcs:
        if arc.quadratic and not arc.lo.curvature:
            level = net(arc.intercept, tilt) == 0
            yield arc.lo.x, arc.hi.x, np.where(level, arc.value(0.0), np.inf)
            continue
        for lo, hi in convex_stretches(arc, 1e300, FLOAT):
            held = (net(lo.slope, tilt) < 0) & (net(hi.slope, tilt) > 0)
            if arc.quadratic:
                x = -(arc.intercept + tilt) / arc.lo.curvature
            else:
                ends = (np.full(tilt.shape, clip(end.x, -1e300, 1e300)) for end in (lo, hi))
                x = bisect_floats(lambda x, arc=arc: arc.slope(x) < -tilt, *ends)  # type: ignore[misc]
                if lo.x < 0 < hi.x:
                    x = np.where(arc.slope(0.0) == -tilt, 0.0, x)
            yield x, x, np.where(held, arc.value(np.where(held, x, np.nan)) + tilt * x, np.inf)
