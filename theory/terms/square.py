"""The square loss, whose closed forms keep the commonest problem fast."""

import math

import numpy as np

from theory.numerics.arithmetic import Array, Number, precision
from theory.terms.term import PerEntry, Range, Term


class Square(Term):
    """(y - z)^2/(2 gamma). In a batch, y has one column for each instance."""

    convex = piecewise_quadratic = True
    domain = tail_slopes = (-math.inf, math.inf)
    max_lam, knots = math.inf, np.empty(0)

    def __init__(self, y: Array, gamma: float = 1.0) -> None:
        self.y, self.gamma, self.size = y, gamma, len(y)

    @property
    def minimisers(self) -> Range:
        return self.y, self.y

    def _numbers(self, digits: int | None) -> tuple[Array, Number]:
        if digits is None:
            return self.y, self.gamma
        with precision(digits) as arithmetic:
            return arithmetic.array(self.y), arithmetic.number(self.gamma)

    def __call__(self, z: Array, digits: int | None = None) -> Array:
        y, gamma = self._numbers(digits)
        return (y - z) ** 2 / (2 * gamma)

    def subgradient(self, z: Array, digits: int | None = None) -> tuple[Array, Array]:
        y, gamma = self._numbers(digits)
        return (slope := (z - y) / gamma), slope

    def curvature(self, z: Array) -> Array:
        return np.full_like(z, 1 / self.gamma)

    def prox(self, h: Array, lam: PerEntry, digits: int | None = None) -> Array:
        y, gamma = self._numbers(digits)
        return y + (h - y) * (gamma / (gamma + lam))

    def slope(self, h: Array, lam: PerEntry) -> Array:
        return np.full_like(h, self.gamma / (self.gamma + lam))

    def take(self, entries: Array) -> Term:
        return Square(self.y[entries], self.gamma)

    def over(self, gamma: float) -> Term:
        return Square(self.y, self.gamma * gamma) if gamma else super().over(0)

    def fenchel_young(self, z: Array, g: Array, digits: int | None = None) -> Number:
        y, gamma = self._numbers(digits)
        return (miss := z - y - gamma * g) @ miss / (2 * gamma)
