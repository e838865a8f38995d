"""Roots of monotone functions, to the last digit and at any scale."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from theory.numerics.arithmetic import FLOAT, Arithmetic, Array, Number

Entries = Array | slice
_TRUSTED = 6  # Newton steps that need only stay in the bracket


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


def increasing_roots(
    f: Callable[[Array, Entries], tuple[Array, Array]],
    lo: Array,
    hi: Array,
    x: Array,
    tolerance: Array | float = 0.0,
) -> Array:
    """Safeguarded Newton on vectors, until a step is below `tolerance` or lost in rounding.

    f(x, entries) gives the values and slopes of the entries that have not yet settled. A value of
    NaN gives a root of NaN. In the end every other step halves the count of floats in the bracket,
    so that any scale is served.
    """
    entries: Entries = slice(None)
    roots, last, before = np.empty_like(x), x, x
    for iteration in itertools.count():
        value, slope = f(x, entries)
        size = np.abs(step := value / slope)
        new = np.fmin(np.fmax(x - step, lo), hi)
        done = size <= tolerance
        if iteration:  # beside a pole the steps are tiny too, but they grow as the slope falls
            steady = np.abs(slope - before) < 1e-3 * slope
            done |= size <= np.abs(x) * np.where(steady, 1e-12, 2 * FLOAT.eps * (size <= last))
        done &= (slope > 0) & (slope < np.inf)
        roots[entries] = new
        if done.all():
            break
        lo, hi = np.where(value < 0, x, lo), np.where(value > 0, x, hi)
        newton = (lo < new) & (new < hi) & (new != x) & (slope > 0)
        if iteration >= _TRUSTED:
            newton &= (size < last / 2) & (iteration < 3 * _TRUSTED or iteration % 2 > 0)
        if not (newton | done).all():
            a, b = _ordinal(lo.view(np.int64)), _ordinal(hi.view(np.int64))
            middle = _ordinal((a >> 1) + (b >> 1) + (a & b & 1)).view(float)
            stuck = ~done & ((middle == lo) | ~(np.abs(value) > 0))
            roots[entries] = np.where(stuck, np.where(value == value, x, np.nan), new)
            if iteration < 2 * _TRUSTED:  # most roots are of the size of the points tried so far
                reach = 2 * np.abs(x) + 1
                middle = np.clip(lo / 2 + hi / 2, x - reach, x + reach)
            new, done = np.where(newton, new, middle), done | stuck
        if not len(rest := np.flatnonzero(~done)):
            break
        x, last, before, lo, hi = (a[rest] for a in (new, np.abs(new - x), slope, lo, hi))
        tolerance = tolerance[rest] if isinstance(tolerance, np.ndarray) else tolerance
        entries = rest if isinstance(entries, slice) else entries[rest]
    return roots


def _ordinal(bits: Array) -> Array:
    """Maps the bits of floats to integers in the same order, and back."""
    return np.where(bits < 0, np.int64(-(2**63)) - bits, bits)
