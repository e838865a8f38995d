"""Partial moments of the standard normal distribution, without cancellation."""

import math

from theory.numerics.arithmetic import Arithmetic, Number

_NARROW = 0.25


def density(u: Number, arithmetic: Arithmetic) -> Number:
    return arithmetic.exp(-u * u / 2) / arithmetic.sqrt(2 * arithmetic.pi)


def mass_and_square(
    lo: Number, hi: Number, half_width: Number, e0: Number, e1: Number, arithmetic: Arithmetic
) -> tuple[Number, Number]:
    """P(lo < Z < hi) and E[(e0 + e1 Z)^2; lo < Z < hi].

    `half_width` is (hi - lo)/2, which the caller knows better than the difference would.
    """
    if half_width < _NARROW and half_width * (1 + abs(middle := lo + half_width)) < _NARROW:
        m0, m1, m2 = _about_the_middle(middle, half_width, arithmetic)
        e0 = e0 + e1 * middle
        return m0, e0 * e0 * m0 + 2 * e0 * e1 * m1 + e1 * e1 * m2
    if hi < -lo:  # erfc is accurate in the right tail
        lo, hi, e1 = -hi, -lo, -e1
    root_two = arithmetic.sqrt(2)
    mass = (arithmetic.erfc(lo / root_two) - arithmetic.erfc(hi / root_two)) / 2
    if not mass:
        return mass, mass
    square = (e0 * e0 + e1 * e1) * mass
    if lo > -math.inf:
        square += e1 * (2 * e0 + e1 * lo) * density(lo, arithmetic)
    if hi < math.inf:
        square -= e1 * (2 * e0 + e1 * hi) * density(hi, arithmetic)
    return mass, square


def _about_the_middle(m: Number, w: Number, arithmetic: Arithmetic) -> tuple[Number, ...]:
    """The integrals of 1, t and t^2 against phi(m + t) over |t| < w, by phi's Taylor series."""
    m0 = m1 = m2 = 0
    even, odd, n = arithmetic.number(1), -m * w, 0  # the terms of order n and n + 1, at t = w
    while abs(even) + abs(odd) > arithmetic.eps:
        m0, m1, m2 = m0 + even / (n + 1), m1 + odd / (n + 3), m2 + even / (n + 3)
        n += 2
        even = -w * (m * odd + w * even) / n
        odd = -w * (m * even + w * odd) / (n + 1)
    scale = 2 * w * density(m, arithmetic)
    return scale * m0, scale * w * m1, scale * w * w * m2
