"""A loss that is one penalty, shifted, stretched and tilted in each row."""

import math
from collections.abc import Sequence

import numpy as np

from theory.base.threads import cached_property
from theory.numerics.arithmetic import Array, Number, precision
from theory.symbolic.compiled import Function
from theory.terms import entrywise
from theory.terms.penalty import Penalty
from theory.terms.term import PerEntry, Range, Term, Weighted


class Composed(Term):
    """w J(s z + b) + c z + k, where the five `coefficients` are functions of y, and w >= 0."""

    def __init__(self, J: Penalty, coefficients: Sequence[Function], y: Array) -> None:
        self.J, self.coefficients, self.y, self.size = J, coefficients, y, len(y)
        self._known: dict[int | None, tuple[Term, Number, Number, Number, Number]] = {}
        self._outer, self._s, self._b, self._c, self._k = self._numbers(None)

    def _numbers(self, digits: int | None) -> tuple[Term, Number, Number, Number, Number]:
        """w J, s, b, c and k. A coefficient without y is a single number."""
        if digits not in self._known:
            with precision(digits) as arithmetic:
                y, one = arithmetic.array(self.y), arithmetic.number(1)
                w, s, b, c, k = (
                    f(y if f.expression.free_symbols else one, one) for f in self.coefficients
                )
                if np.any(flat := s == 0):
                    k = np.where(flat, k + w * self.J(b, digits), k)
                    w, s = np.where(flat, 0, w), np.where(flat, 1, s)
            self._known[digits] = self.J if np.all(w == 1) else Weighted(self.J, w), s, b, c, k
        return self._known[digits]

    def _z(self, u: Number, digits: int | None = None) -> Array:
        _, s, b, _, _ = self._numbers(digits)
        return (u - b) / s

    def _u(self, z: Array, digits: int | None = None) -> Array:
        """s z + b. A z on a knot gives that knot of J, whatever the rounding."""
        _, s, b, _, _ = self._numbers(digits)
        u = s * z + b
        with precision(digits) as arithmetic:
            for knot in self.J.shape(None, arithmetic).knots:
                if knot.x:
                    u = np.where(z == self._z(knot.x, digits), knot.x, u)
        return u

    def _ordered(self, left: Array, right: Array) -> tuple[Array, Array]:
        rising = np.greater(self._s, 0)
        return np.where(rising, left, right), np.where(rising, right, left)

    @property
    def convex(self) -> bool:
        return self.J.convex

    @property
    def piecewise_quadratic(self) -> bool:
        return self.J.piecewise_quadratic

    @cached_property
    def domain(self) -> Range:
        return self._ordered(*map(self._z, self._outer.domain))

    @cached_property
    def tail_slopes(self) -> Range:
        return self._ordered(
            *(entrywise.net(self._s * t, self._c) for t in self._outer.tail_slopes)
        )

    @cached_property
    def minimum(self) -> tuple[Array, Array, Array]:
        """The least and the greatest minimiser, and the infimum."""
        w = self._outer.weights if isinstance(self._outer, Weighted) else 1.0
        s, c = self._s, self._c
        with np.errstate(all="ignore"):
            tilt = np.broadcast_to(np.where(w > 0, np.divide(c, w * s), 0), self.y.shape)
            distinct, place = np.unique(tilt, return_inverse=True)
            lo, hi, least = (a[place] for a in entrywise.minimum(self.J.shape(), distinct))
            lo, hi = self._ordered(self._z(lo), self._z(hi))
            return (
                np.where(w > 0, lo, np.where(c < 0, math.inf, -math.inf)),
                np.where(w > 0, hi, np.where(c > 0, -math.inf, math.inf)),
                np.where(w > 0, w * least - c * self._b / s, np.where(c, -math.inf, 0)) + self._k,
            )

    @property
    def minimisers(self) -> Range:
        return self.minimum[:2]

    @cached_property
    def max_lam(self) -> PerEntry:
        return self._outer.max_lam / self._s**2

    @cached_property
    def knots(self) -> Array:
        w = self._outer.weights if isinstance(self._outer, Weighted) else 1.0
        rows = [np.where(w > 0, self._z(x), np.nan) + 0 * self.y for x in self.J.knots]
        return np.reshape(rows, (len(rows), *self.y.shape))

    def __call__(self, z: Array, digits: int | None = None) -> Array:
        outer, _, _, c, k = self._numbers(digits)
        return outer(self._u(z, digits), digits) + (c * z + k)

    def subgradient(self, z: Array, digits: int | None = None) -> tuple[Array, Array]:
        outer, s, _, c, _ = self._numbers(digits)
        left, right = outer.subgradient(self._u(z, digits), digits)
        return self._ordered(s * left + c, s * right + c)

    def curvature(self, z: Array) -> Array:
        u = self._u(z)
        for knot in self.J.knots:  # the piece to the right in z is to the left in u if s < 0
            u = np.where((u == knot) & (self._s < 0), np.nextafter(knot, -np.inf), u)
        return self._s**2 * self._outer.curvature(u)

    def prox(self, h: Array, lam: PerEntry, digits: int | None = None) -> Array:
        outer, s, b, c, _ = self._numbers(digits)
        with precision(digits):
            return self._z(outer.prox(s * (h - lam * c) + b, lam * s**2, digits), digits)

    def slope(self, h: Array, lam: PerEntry) -> Array:
        return self.prox_and_slope(h, lam)[1]

    def prox_and_slope(self, h: Array, lam: PerEntry) -> tuple[Array, Array]:
        outer, s, b, c, _ = self._numbers(None)
        u, slope = outer.prox_and_slope(s * (h - lam * c) + b, lam * s**2)
        return self._z(u), slope

    def take(self, entries: Array) -> Term:
        return Composed(self.J, self.coefficients, self.y[entries])
