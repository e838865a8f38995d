"""A penalty in numbers: its knots and arcs, with any `lam` in its formula given a value."""

import math
from typing import Any, NamedTuple

import numpy as np

from theory.base.threads import cached_property
from theory.numerics.arithmetic import Arithmetic, Array, Number
from theory.symbolic.grid import extrema, graded_grid
from theory.symbolic.layout import End, Knot, Layout, Piece


class Table(NamedTuple):
    """J' and J'' on a fine grid. J'' is monotone between the `bends`, which are on the grid."""

    x: Array
    slope: Array
    curvature: Array
    bends: list[float]


class Arc:
    """A smooth piece of J. If it is quadratic, J' = intercept + lo.curvature x."""

    def __init__(self, piece: Piece, numbers: dict[Any, Number], lam: Number) -> None:
        self.piece, self._lam = piece, lam
        self.lo, self.hi = (End(*map(numbers.get, end)) for end in (piece.lo, piece.hi))
        self.intercept = numbers.get(piece.intercept)
        self.quadratic = piece.intercept is not None
        anchors = (float(numbers[anchor]) for anchor in piece.anchors)
        self.anchors = tuple(x for x in anchors if self.lo.x < x < self.hi.x)

    def value(self, x: Any) -> Any:
        return self.piece.value(x, self._lam_like(x))

    def slope(self, x: Any) -> Any:
        return self.piece.slope(x, self._lam_like(x))

    def curvature(self, x: Any) -> Any:
        return self.piece.curvature(x, self._lam_like(x))

    def _lam_like(self, x: Any) -> Number:
        in_floats = isinstance(x, float) or (isinstance(x, np.ndarray) and x.dtype != object)
        return float(self._lam) if in_floats else self._lam

    @cached_property
    def table(self) -> Table:
        x = graded_grid(float(self.lo.x), float(self.hi.x), self.anchors)
        curvature = self.curvature(x)
        if bends := [] if self.piece.steady else extrema(self.curvature, x, curvature):
            x = np.union1d(x, bends)
            curvature = self.curvature(x)
        return Table(x, self.slope(x), curvature, bends)

    @cached_property
    def least_curvature(self) -> Number:
        at_ends = min(self.lo.curvature, self.hi.curvature)
        if self.piece.steady:
            return at_ends
        x, _, curvature, bends = self.table
        dips = [b for b in bends if curvature[x.searchsorted(b)] < min(at_ends, 0)]
        # Confirmed in mpmath, so that rounding cannot make a convex penalty look nonconvex.
        inside = [self.piece.curvature.accurately(dip, float(self._lam), digits=45) for dip in dips]
        return min([at_ends, *(value for value in inside if value < -1e-40)])


class Shape:
    def __init__(self, layout: Layout, lam: Number, arithmetic: Arithmetic) -> None:
        numbers = layout.numbers_at(lam, arithmetic)
        self.layout, self.lam, self.arithmetic = layout, lam, arithmetic
        self.parts = [
            Knot(*map(numbers.get, part)) if isinstance(part, Knot) else Arc(part, numbers, lam)
            for part in layout.parts
        ]
        self.knots = [part for part in self.parts if isinstance(part, Knot)]
        self.arcs = [part for part in self.parts if isinstance(part, Arc)]
        self.quadratic = all(arc.quadratic for arc in self.arcs)
        ends = [end for arc in self.arcs for end in (arc.lo, arc.hi)]
        places = [point.x for point in self.knots] + [end.x for end in ends]
        self.domain = min(places), max(places)
        tails = [end.curvature for end in ends if abs(end.x) == math.inf]
        self.max_lam = _where_parabola_flattens(min(tails, default=0))

    @cached_property
    def has_convex_joins(self) -> bool:
        """J is finite on one interval, continuous there, and no kink points upwards."""
        for before, after in zip(self.parts, self.parts[1:], strict=False):
            match before, after:
                case Arc(hi=end), Knot(x=x, left=slope):
                    joined = end.x == x and (slope > -math.inf or end.slope == slope)
                case Knot(x=x, right=slope), Arc(lo=end):
                    joined = end.x == x and (slope < math.inf or end.slope == slope)
                case _:
                    joined = False
            if not joined:
                return False
        return all(knot.left <= knot.right for knot in self.knots)

    @cached_property
    def jump_lam(self) -> Number:
        """The prox is continuous below this lam: 0 if it always jumps, inf if J is convex."""
        if not self.has_convex_joins:
            return 0.0
        return _where_parabola_flattens(min((a.least_curvature for a in self.arcs), default=0))

    @cached_property
    def convex(self) -> bool:
        return bool(self.jump_lam == math.inf)

    def value(self, x: Array) -> Array:
        return self._piecewise(x, Arc.value, [knot.value for knot in self.knots], math.inf)

    def subgradient(self, x: Array) -> tuple[Array, Array]:
        """The derivatives from the left and from the right; NaN outside the domain."""
        left = self._piecewise(x, Arc.slope, [knot.left for knot in self.knots], math.nan)
        right = left.copy()
        for knot in self.knots:
            right[x == knot.x] = knot.right
        return left, right

    def curvature(self, x: Array) -> Array:
        following = {arc.lo.x: arc.lo.curvature for arc in self.arcs}
        at_knots = [following.get(knot.x, math.inf) for knot in self.knots]
        return self._piecewise(x, Arc.curvature, at_knots, math.nan)

    def _piecewise(self, x: Array, on_arc: Any, at_knots: list[Number], outside: float) -> Array:
        values = self.arithmetic.array(np.where(x == x, outside, math.nan))
        for arc in self.arcs:
            inside = (arc.lo.x < x) & (x < arc.hi.x)
            values[inside] = on_arc(arc, x[inside])
        for knot, value in zip(self.knots, at_knots, strict=True):
            values[x == knot.x] = value
        return values


def _where_parabola_flattens(curvature: Number) -> Number:
    """The lam at which 1 + lam curvature reaches zero."""
    return -1 / curvature if curvature < 0 else math.inf
