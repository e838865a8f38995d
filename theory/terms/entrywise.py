"""The prox with its own lam for each entry, and the minimum of J, which is its limit."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from theory.numerics.arithmetic import FLOAT, Array, Number, clip
from theory.numerics.roots import Entries, increasing_roots
from theory.symbolic.layout import End, Knot
from theory.terms.shape import Arc, Shape, is_infinite
from theory.terms.term import PerEntry, taken

_LARGEST = 1.7e308


class _Objective(NamedTuple):
    """(x - h)^2/(2 lam) + J(x) + tilt x. Either lam is infinite, or there is no tilt."""

    h: Array
    lam: PerEntry
    tilt: PerEntry = 0.0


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


@np.errstate(all="ignore")
def prox(shape: Shape, h: Array, lam: PerEntry) -> Array:
    """For any J, and vectors: the best of all local minimisers. A continuous prox has only one."""
    continuous = shape.convex or np.max(lam) < shape.jump_lam
    best, least = np.full(h.shape, np.nan), np.full(h.shape, np.inf)
    for arc, entries, x in _local_minimisers(shape, _Objective(h, lam), continuous):
        if continuous:
            best[entries] = x
            continue
        value = arc.value(x, entries) if isinstance(arc, Arc) else taken(arc.value, entries)
        objective = (h[entries] - x) / taken(lam, entries) * (h[entries] - x) / 2 + value
        better = (objective < least[entries]) | np.isnan(best[entries])
        best[entries] = np.where(better, x, best[entries])
        least[entries] = np.where(better, objective, least[entries])
    return best + 0 * h  # an infinite h has no prox


@np.errstate(all="ignore")
def slope(shape: Shape, x: Array, lam: PerEntry) -> Array:
    """The derivative of the prox, where its value is x."""
    gain = 1 / (1 + lam * shape.curvature(x))
    for knot in shape.knots:
        gain[(x == knot.x) & (knot.left < knot.right)] = 0
    return gain


def net(a: Number, b: Number) -> Array:
    """a + b, which is zero if no more than rounding is left of it."""
    return np.where(np.abs(a + b) < 4 * FLOAT.eps * np.abs(b), 0.0, a + b)


@np.errstate(all="ignore")
def minimum(shape: Shape, tilt: Array) -> tuple[Array, Array, Array]:
    """The least and the greatest minimiser of J(x) + tilt x, and its infimum.

    Where that is only approached, both are the infinity at which it is.
    """
    found, objective = [], _Objective(0 * tilt, math.inf, tilt)
    for part, entries, x in _local_minimisers(shape, objective, shape.convex):
        value = part.value(x, entries) if isinstance(part, Arc) else taken(part.value, entries)
        found.append(np.full((3, len(tilt)), np.inf))
        found[-1][:, entries] = x, x, np.fmin(value + tilt[entries] * x, np.inf)
    for arc in shape.arcs:
        if arc.quadratic and not np.any(arc.lo.curvature):
            value = np.where(net(arc.intercept, tilt) == 0, arc.value(0 * tilt), np.inf)
            found.append(np.array(np.broadcast_arrays(arc.lo.x, arc.hi.x, value)))
    first, last, values = np.reshape(found, (-1, 3, len(tilt))).swapaxes(0, 1)
    least = values.min(axis=0, initial=np.inf)
    slack = 1e-14 * (np.abs(least) + np.abs(np.nan_to_num(tilt * first, posinf=0, neginf=0)))
    # The rounding of a root shows in J even where J is zero.
    stiffness = np.abs([shape.curvature(x) for x in first]).reshape(first.shape)
    slack += np.nan_to_num((1e-14 * first) ** 2 * stiffness, posinf=0)
    tied = (values <= least + slack) & (values < np.inf)
    lo, hi = first.min(0, where=tied, initial=np.inf), last.max(0, where=tied, initial=-np.inf)
    for end in shape.tails:
        rise = np.sign(end.x) * net(end.slope, tilt)
        value = np.where(rise == 0, end.value, rise * np.inf)
        better = net(value, -least) < 0
        lo, hi = np.where(better, end.x, lo), np.where(better, end.x, hi)
        least = np.where(better, value, least)
    return lo, hi, least


def _local_minimisers(
    shape: Shape, of: _Objective, convex: bool
) -> Iterator[tuple[Arc | Knot, Entries, Array]]:
    """Parts of J, the entries that may have a local minimiser there, and that x or else NaN.

    Where J'' is monotone there is at most one.
    """
    h, lam, tilt = of
    entries: Entries

    def rise(x: Number, slope: Number) -> Number:
        if isinstance(tilt, np.ndarray):
            return net(slope, tilt)
        return x if is_infinite(x) else (x - h) + lam * slope

    for knot in shape.knots:
        entries = np.flatnonzero((rise(knot.x, knot.left) <= 0) & (rise(knot.x, knot.right) >= 0))
        yield knot, entries, np.broadcast_to(knot.x, h.shape)[entries]
    for arc in shape.arcs:
        whole = convex or arc.least_curvature >= 0
        bends = [] if whole else [_bend(arc, x) for x in arc.bends]
        for lo, hi in pairwise([arc.lo, *bends, arc.hi]):
            held = _holds(lo, -rise(lo.x, lo.slope), lam, whole)
            held = held & _holds(hi, rise(hi.x, hi.slope), lam, whole)
            if not whole:
                held = held & (lam * np.maximum(lo.curvature, hi.curvature) > -1) & (lo.x < hi.x)
            entries = slice(None) if held is True else np.flatnonzero(held & (h == h))
            if len(h[entries]):
                first, last = (End(*(taken(a, entries) for a in end)) for end in (lo, hi))
                objective = _Objective(*(taken(a, entries) for a in of))
                yield arc, entries, _root(arc, entries, first, last, objective, whole)


def _bend(arc: Arc, x: Number) -> End:
    """One that an entry lacks is the upper end of the arc."""
    here = End(x, None, arc.slope(x), arc.curvature(x))
    if not arc.varying:
        return here
    return End(
        *(a if a is None else np.where(x == x, a, b) for a, b in zip(here, arc.hi, strict=True))
    )


def _holds(end: End, outwards: Number, lam: PerEntry, convex: bool) -> Number:
    """The objective rises towards this end, or is concave there and so may have risen before."""
    if convex:
        return outwards > 0
    if end.value is None:  # a root on a bend belongs to both sides
        outwards = np.where((outwards == 0) & np.isfinite(end.x), 1, outwards)
    return (outwards > 0) | ((np.abs(end.x) < np.inf) & ~np.greater(lam * end.curvature, -1))


def _root(arc: Arc, entries: Entries, lo: End, hi: End, of: _Objective, convex: bool) -> Array:
    h, lam, tilt = of
    rate = 1 / lam
    a, b = np.nextafter(lo.x, np.inf), np.nextafter(hi.x, -np.inf)
    if arc.quadratic:
        pull = taken(arc.intercept, entries) + tilt
        return clip((h * rate - pull) / (rate + lo.curvature), lo.x, hi.x)
    if convex and not arc.varying and not isinstance(tilt, np.ndarray):
        return _root_by_table(arc, h, lam)
    rows = np.arange(len(h)) if isinstance(entries, slice) else entries
    a, b = (np.full(len(h), clip(end, -_LARGEST, _LARGEST)) for end in (a, b))
    # Along `side`, J'' rises: a root lies beyond each concave point, and short of each Newton step.
    side = np.full(len(h), np.where(np.less(lo.curvature, hi.curvature), 1.0, -1.0))
    beyond, short = side * np.where(side > 0, a, b), np.full(len(h), np.inf)

    def excess(x: Array, some: Entries) -> tuple[Array, Array]:
        value = (x - h[some]) * taken(rate, some) + (arc.slope(x, rows[some]) + taken(tilt, some))
        slope = taken(rate, some) + arc.curvature(x, rows[some])
        if convex:
            return value, slope
        s, concave = side[some], slope < 0
        beyond[some] = np.where(concave, s * x, beyond[some])
        short[some] = np.where((slope > 0) & (slope < np.inf), s * (x - value / slope), short[some])
        rootless = beyond[some] - short[some] > 1e-5 * np.abs(x)
        return np.where(rootless, np.nan, np.where(concave, -s, value)), slope

    inside = clip(h, a + np.fmin(b - a, 2 + np.abs(a)) / 2, b - np.fmin(b - a, 2 + np.abs(b)) / 2)
    return increasing_roots(excess, a, b, np.where((a < h) & (h < b), h, inside))


def _root_by_table(arc: Arc, h: Array, lam: PerEntry) -> Array:
    """A binary search in the table of J', in which each entry has its own lam."""
    xs, slopes = arc.padded_table
    if isinstance(lam, np.ndarray):
        below, stride = np.zeros(len(h), dtype=np.intp), len(xs)
        while stride := stride // 2:
            at = slopes[stride:].take(below)
            at *= lam
            at += xs[stride:].take(below)
            below += stride * (at < h)
    else:
        below = (xs + lam * slopes)[1:-1].searchsorted(h)
    h_lo, h_hi = (xs.take(i) + lam * slopes.take(i) for i in (below, below + 1))
    return root_in_cell(arc, h, lam, xs, below + 1, h_lo, h_hi)


def root_in_cell(
    arc: Arc, h: Array, lam: PerEntry, xs: Array, cell: Array, h_lo: Array, h_hi: Array
) -> Array:
    """The x with x + lam J'(x) = h. That sum is h_lo at xs[cell - 1] and h_hi at xs[cell]."""

    def excess(x: Array, some: Entries) -> tuple[Array, Array]:
        each = taken(lam, some)
        return (x - h[some]) + each * arc.slope(x), 1 + each * arc.curvature(x)

    lo, hi = xs.take(cell - 1), xs.take(cell)
    x = lo + (width := hi - lo) * ((h - h_lo) / (h_hi - h_lo))
    x = np.fmin(np.fmax(x, xs[min(1, len(xs) - 2)]), hi)
    for _ in range(2):  # so near the root, a step seldom needs a safeguard
        value, slope = excess(x, slice(None))
        x = np.fmin(np.fmax(x - value / slope, lo), hi)
    # What a Newton step leaves is about its square, on the scale of a cell.
    return increasing_roots(excess, lo, hi, x, 1e-8 * np.minimum(width, np.abs(x)))
