"""Roots of monotone functions, to the last digit and at any scale."""

import math
from collections.abc import Callable

import numpy as np

from theory.numerics.arithmetic import Arithmetic, Array, Number


def increasing_root(
    f: Callable[[Number], tuple[Number, Number]],
    lo: Number,
    hi: Number,
    x: Number,
    arithmetic: Arithmetic,
) -> Number:
    """Safeguarded Newton from x, in a bracket that may be infinite. f gives value and slope."""
    reach, last_step, converging = abs(x) or 1, math.inf, False
    for _ in range(2000 + 4 * (arithmetic.digits or 0)):
        value, slope = f(x)
        if value == 0:
            break
        lo, hi = (x, hi) if value < 0 else (lo, x)
        step = value / slope if 0 < slope < math.inf else math.nan
        if abs(step) <= 2 * arithmetic.eps * abs(x):
            break
        if lo < x - step < hi and abs(step) < last_step / 2:
            new = x - step
            # After two Newton steps in a row, the next can be foreseen to be below rounding.
            if converging and abs(step) * abs(step / last_step) < arithmetic.eps * abs(x):
                return new
        elif hi - lo == math.inf:
            new, reach = x + reach if value < 0 else x - reach, 4 * reach
        elif 0 < 4 * lo < hi or lo < 4 * hi < 0:
            new = arithmetic.sqrt(abs(lo)) * arithmetic.sqrt(abs(hi)) * (1 if lo > 0 else -1)
        else:
            new = lo / 2 + hi / 2
        if not lo < new < hi:
            break
        x, last_step, converging = new, abs(new - x), new == x - step
    return x


def bisect_floats(is_below: Callable[[Array], Array], lo: Array, hi: Array) -> Array:
    """For each entry, the float in [lo, hi] where `is_below` turns false.

    It halves the count of floats in the bracket, so 64 rounds serve any scale.
    """
    a, b = (_ordinal(np.array(end, dtype=float).view(np.int64)) for end in (lo, hi))
    for _ in range(64):
        middle = (a >> 1) + (b >> 1) + (a & b & 1)
        if not (undecided := middle > a).any():
            break
        below = is_below(_ordinal(middle).view(float))
        a, b = np.where(below, middle, a), np.where(below | ~undecided, b, middle)
    return _ordinal(b).view(float)


def _ordinal(bits: Array) -> Array:
    """Maps the bits of floats to integers in the same order, and back."""
    return np.where(bits < 0, np.int64(-(2**63)) - bits, bits)
