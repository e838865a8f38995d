"""The prox at one lam: for each h, the branch whose objective is least."""

import math
from typing import Any

import numpy as np

from theory.base.threads import cached_property
from theory.numerics.arithmetic import Array, Number
from theory.numerics.roots import increasing_root
from theory.terms.branches import Branch, Curve, branches
from theory.terms.denoiser import Jump
from theory.terms.shape import Shape


class Graph:
    """`segments` are the winning branches in order, each cut to the h for which it wins."""

    def __init__(self, shape: Shape, lam: Number) -> None:
        self.shape, self.lam, self.odd = shape, lam, shape.layout.even
        self.segments = list(branches(shape, lam))
        self.jumps: list[Jump] = []
        self._switches: dict[tuple[Number, ...], Number] = {}
        self.lipschitz = bool(lam < shape.jump_lam * (1 - 8 * shape.arithmetic.eps))
        if not self.lipschitz:
            self._keep_winners()

    @property
    def knots(self) -> list[Number]:
        return [knot.x for knot in self.shape.knots]

    def _keep_winners(self) -> None:
        # Branches further right gain on those to their left as h grows, so one pass suffices.
        winners, switches = self.segments[:1], [-math.inf]
        for branch in self.segments[1:]:
            while (switch := self._remembered_switch(winners[-1], branch)) <= switches[-1]:
                del winners[-1], switches[-1]
            winners.append(branch)
            switches.append(switch)
        cuts = [
            (left, left.at(h), h, right, right.at(h))
            for left, right, h in zip(winners, winners[1:], switches[1:], strict=False)
            if not _meet(left, right)
        ]
        for left, x_left, h, right, x_right in cuts:
            left.stop_at(x_left, h - x_left)
            right.start_at(x_right, h - x_right)
            if x_right > x_left:
                self.jumps.append(Jump(h, x_right - x_left))
        self.segments = winners

    def _remembered_switch(self, left: Branch, right: Branch) -> Number:
        """An even penalty has every switch twice, which halves the work and keeps the prox odd."""
        mirror = -right.x_hi, -right.x_lo, -left.x_hi, -left.x_lo
        if self.odd and mirror in self._switches:
            return -self._switches[mirror]
        switch = self._switch(left, right)
        self._switches[left.x_lo, left.x_hi, right.x_lo, right.x_hi] = switch
        return switch

    def _switch(self, left: Branch, right: Branch) -> Number:
        """The h beyond which `right` beats `left`."""
        if _meet(left, right):
            return left.h_hi

        def lead(h: Number) -> tuple[Number, Number]:
            a, b = left.at(h), right.at(h)
            rise = right.penalty_at(b) - left.penalty_at(a)
            return (b - a) * (h - (a + b) / 2) - self.lam * rise, b - a

        lo, hi = sorted([right.h_lo, left.h_hi])
        if hi - lo < math.inf:
            # Beside the lam at which a jump is born, the objectives differ by less than rounding.
            if hi - lo <= 8 * self.shape.arithmetic.eps * abs(hi):
                return hi
            start = (lo + hi) / 2
        elif min(abs(lo), abs(hi)) < math.inf:
            start = min(lo, hi, key=abs)
        else:
            start = (left.x_hi + right.x_lo) / 2
        if lead(start)[1] == 0:
            start = self._parted(left, right, start)
        return increasing_root(lead, -math.inf, math.inf, start, self.shape.arithmetic)

    def _parted(self, left: Branch, right: Branch, h: Number) -> Number:
        """Where J is discontinuous both branches share an x; go to the scale of the switch."""
        rise = right.penalty_at(right.x_lo) - left.penalty_at(left.x_hi)
        return h + (1 if rise > 0 else -1) * self.shape.arithmetic.sqrt(2 * self.lam * abs(rise))

    @cached_property
    def _lines(self) -> tuple[Array, Array]:
        array = self.shape.arithmetic.array
        return array([s.gain for s in self.segments]), array([s.offset for s in self.segments])

    def _index(self, h: Array) -> Array:
        """The segment of each h. On a border, the one nearer to zero."""
        index = np.zeros(h.shape, dtype=np.uint8)
        for segment in self.segments[:-1]:
            index += (h > segment.h_hi if segment.h_hi >= 0 else h >= segment.h_hi).view(np.uint8)
        return index.astype(np.intp)

    def prox(self, h: Array) -> Array:
        return self._evaluate(h, with_slope=False)[0]

    def prox_and_slope(self, h: Array) -> tuple[Array, Array]:
        return self._evaluate(h, with_slope=True)

    def _evaluate(self, h: Array, with_slope: bool) -> tuple[Array, Any]:
        curves = {i: s for i, s in enumerate(self.segments) if isinstance(s, Curve)}
        # An odd prox needs only its right half, which saves setting up the curves on the left.
        signs = np.where(h < 0, -1, 1) if curves and self.odd else None
        h = h if signs is None else h * signs
        index, (gains, offsets) = self._index(h), self._lines
        x = gains.take(index)
        slope = x + 0 * h if with_slope else None
        x *= h
        x += offsets.take(index)
        for number, curve in curves.items():
            if (inside := np.flatnonzero((index == number) & (x == x))).size:
                x[inside] = along = curve.along(h[inside])
                if slope is not None:
                    slope[inside] = curve.slope_at(along)
        return x if signs is None else x * signs, slope


def _meet(left: Branch, right: Branch) -> bool:
    """The two join without a jump."""
    return bool(left.x_hi == right.x_lo and -math.inf < left.h_hi <= right.h_lo < math.inf)
