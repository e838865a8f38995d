"""The line search of the Newton methods."""

from collections.abc import Callable


def step_length(descent: Callable[[float], float], first: float) -> float:
    """A t in [0, 1] near the least point of a convex function, given minus its derivative.

    `first` is that at t = 0. Where the function is infinite, the derivative may be NaN.
    """
    low, high, at_low, at_high = 0.0, 1.0, first, descent(1.0)
    if not first > 0:
        return 0.0
    if at_high > -1e-3 * first:
        return 1.0
    for attempt in range(60):
        # Where the derivative bends sharply, the secant alone would crawl.
        t = low + (high - low) * at_low / (at_low - at_high)
        if attempt % 2 or not low < t < high:
            t = (low * high) ** 0.5 if low else t if 0 < t < high / 8 else high / 8
        if 0 <= (value := descent(t)) < 0.1 * first:
            return t
        low, at_low, high, at_high = (
            (t, value, high, at_high) if value > 0 else (low, at_low, t, value)
        )
        if high - low < 1e-3 * low:
            return high
    return low
