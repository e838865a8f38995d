"""Any loss, with y as a parameter that has its own value in each row."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from theory.base.errors import InputError, NoProxError
from theory.base.threads import MPMATH_LOCK, cached_property
from theory.numerics.arithmetic import FLOAT, Array, Number, exact, precision
from theory.symbolic.effort import beyond
from theory.symbolic.language import LAM
from theory.symbolic.layout import Layout, layout_at
from theory.terms import entrywise
from theory.terms.graph import Graph
from theory.terms.shape import Shape
from theory.terms.term import PerEntry, Range, Term

_MOST_LAYOUTS = 32


class Group(NamedTuple):
    """Entries of y with the same layout. The lam of its shape is |y|, unless they share one y."""

    entries: Array
    shape: Shape


class Varying(Term):
    """There is one analysis for each range of y over which the knots keep their order."""

    max_lam = math.inf  # since a loss is bounded below

    def __init__(self, y: Array, layouts: list[tuple[Layout, bool]], labels: Array) -> None:
        self.y, self.size, self._layouts, self._labels = y, len(y), layouts, labels
        self._groups = [
            Group(entries, Shape(layout, 1.0 if single else np.abs(y.flat[entries]), FLOAT))
            for label, (layout, single) in enumerate(layouts)
            if len(entries := np.flatnonzero(labels == label))
        ]

    @classmethod
    def of(cls, loss: sp.Expr, y: Array) -> "Varying":
        layouts: list[tuple[Layout, bool]] = []
        # Labels get an analysis of their own, and with it a table and exact cancellation.
        labels, special = np.full(y.shape, -1), np.isin(y, (-1, 0, 1))
        while (waiting := labels < 0).any():
            if len(layouts) == _MOST_LAYOUTS:
                raise beyond(f"its form changes more than {_MOST_LAYOUTS} times as y does")
            same = y == (first := float(y[waiting][0]))
            try:
                if not (single := first in (-1, 0, 1)):
                    layout = layout_at(loss, abs(first), LAM if first > 0 else -LAM)
                if single := single or layout.borderline:
                    layout = layout_at(loss, 1.0, sp.Rational(exact(first)))
            except NoProxError as error:
                nowhere = "nowhere" in str(error)
                fault = "finite and real for no z" if nowhere else "unbounded below in z"
                raise refusal(loss, y, same, f"it is {fault}") from None
            if not single:
                others = waiting & ~special & (np.sign(y) == np.sign(first))
                same[others] |= layout.holds_at(np.abs(y[others]))
            labels[same] = len(layouts)
            layouts.append((layout, single))
        return cls(y, layouts, labels)

    def _joined(self, f: Callable[..., Number], *arguments: Number, count: int = 1) -> Array:
        """f(shape, *arguments) on each group, which gives `count` values for each entry."""
        flat = [np.broadcast_to(argument, self.y.shape).ravel() for argument in arguments]
        joined = np.empty((count, self.y.size))
        for entries, shape in self._groups:
            found = f(shape, *(argument[entries] for argument in flat))
            for row, values in zip(joined, found if count != 1 else [found], strict=True):
                row[entries] = values
        return joined.reshape(count, *self.y.shape)

    def _precisely(self, f: Callable[..., Number], digits: int, *arguments: Number) -> Array:
        """f(shape, *arguments) on each entry, in mpmath."""
        with precision(digits) as arithmetic:
            given = (
                self._labels,
                arithmetic.array(np.abs(self.y)),
                *map(arithmetic.array, arguments),
            )
            found = [
                f(Shape(self._layouts[label][0], y, arithmetic), *map(np.atleast_1d, rest))
                for label, y, *rest in np.broadcast(*given)
            ]
        return np.moveaxis(np.array(found), 0, -1).reshape(-1, *self.y.shape)

    @cached_property
    def convex(self) -> bool:
        return all(shape.convex for _, shape in self._groups)

    @property
    def piecewise_quadratic(self) -> bool:
        return all(shape.quadratic for _, shape in self._groups)

    @cached_property
    def domain(self) -> Range:
        return tuple(self._joined(lambda shape: shape.domain, count=2))

    @cached_property
    def tail_slopes(self) -> Range:
        return tuple(self._joined(lambda shape: shape.tail_slopes, count=2))

    @cached_property
    def minimum(self) -> tuple[Array, Array, Array]:
        """The least and the greatest minimiser, and the infimum."""

        def untilted(shape: Shape) -> Sequence[Array]:
            return entrywise.minimum(shape, np.zeros(np.size(shape.lam)))

        return tuple(self._joined(untilted, count=3))

    @property
    def minimisers(self) -> Range:
        return self.minimum[:2]

    @cached_property
    def knots(self) -> Array:
        knots = np.full((max(len(shape.knots) for _, shape in self._groups), self.y.size), np.nan)
        for entries, shape in self._groups:
            for row, knot in zip(knots, shape.knots, strict=False):
                row[entries] = knot.x
        return knots.reshape(len(knots), *self.y.shape)

    def __call__(self, z: Array, digits: int | None = None) -> Array:
        if digits:
            return self._precisely(Shape.value, digits, z)[0]
        return self._joined(Shape.value, z)[0]

    def subgradient(self, z: Array, digits: int | None = None) -> tuple[Array, Array]:
        if digits:
            return tuple(self._precisely(Shape.subgradient, digits, z))
        return tuple(self._joined(Shape.subgradient, z, count=2))

    def curvature(self, z: Array) -> Array:
        return self._joined(Shape.curvature, z)[0]

    def prox(self, h: Array, lam: PerEntry, digits: int | None = None) -> Array:
        if digits:
            return self._precisely(lambda s, h, lam: Graph(s, lam[0]).prox(h), digits, h, lam)[0]
        return self._joined(entrywise.prox, h, lam)[0]

    def slope(self, h: Array, lam: PerEntry) -> Array:
        return self.prox_and_slope(h, lam)[1]

    def prox_and_slope(self, h: Array, lam: PerEntry) -> tuple[Array, Array]:
        return (z := self.prox(h, lam)), self._joined(entrywise.slope, z, lam)[0]

    def take(self, entries: Array) -> Term:
        return Varying(self.y[entries], self._layouts, self._labels[entries])


def refusal(loss: sp.Expr, y: Array, bad: Array, fault: str) -> InputError:
    with MPMATH_LOCK:
        return NoProxError(
            f"row {np.argwhere(bad)[0, 0]} has y = {y[bad][0]:g}, which the loss {loss} cannot "
            f"take: there {fault}"
        )
