"""A prox by search over x, which shares nothing with the package but the formula's text."""

import mpmath
import numpy as np

NAMES = {
    **{
        name: getattr(mpmath, name)
        for name in ["log", "sqrt", "cosh", "sinh", "tanh", "asinh", "atan", "erf", "sin", "cos"]
    },
    "exp": lambda u: mpmath.exp(min(max(u, -1e300), 1e300)),
    **{"abs": abs, "max": max, "min": min, "inf": mpmath.inf, "pi": mpmath.pi},
    "erfc": mpmath.erfc,
    "indicator": lambda holds: 0 if holds else mpmath.inf,
}


def value(formula, x, lam):
    """J(x) in mpmath, or infinity where the formula is not real."""
    try:
        found = mpmath.mpmathify(eval(formula, NAMES, {"x": mpmath.mpf(x), "lam": mpmath.mpf(lam)}))
    except (ZeroDivisionError, TypeError):
        return mpmath.inf
    return found if isinstance(found, mpmath.mpf) and found == found else mpmath.inf


def objective(formula, x, h, lam):
    return (mpmath.mpf(x) - h) ** 2 / (2 * lam) + value(formula, x, lam)


def least_objective(formula, h, lam):
    """The best of a grid over all scales, with each of its dips refined by golden section."""
    offsets = np.concatenate([np.geomspace(1e-6, 3, 30) * abs(h), np.geomspace(1e-14, 1e7, 43)])
    grid = np.unique(
        np.concatenate([offsets, -offsets, h + offsets, h - offsets, np.arange(-24, 25) / 4, [h]])
    )
    values = [objective(formula, x, h, lam) for x in grid]
    dips = [
        i
        for i in range(1, len(grid) - 1)
        if values[i - 1] >= values[i] <= values[i + 1] and values[i] < mpmath.inf
    ]
    best = min(values)
    for i in sorted(dips, key=values.__getitem__)[:4]:
        lo, middle, hi, least = *map(mpmath.mpf, grid[i - 1 : i + 2]), values[i]
        for _ in range(70):
            trial = middle + 0.382 * ((hi if hi - middle > middle - lo else lo) - middle)
            if (there := objective(formula, trial, h, lam)) < least:
                lo, hi = (middle, hi) if trial > middle else (lo, middle)
                middle, least = trial, there
            else:
                lo, hi = (lo, trial) if trial > middle else (trial, hi)
        best = min(best, least)
    return best


def is_global_minimiser(formula, x, h, lam):
    """No point beats x, or a point within 1e-12 of it, by more than a shift of that size would."""
    with mpmath.workdps(60):
        slack = 1e-12 * max(abs(x), abs(h), 1e-3 * min(lam, 1))
        ours = min(objective(formula, x + d, h, lam) for d in (0, -slack, slack, 1e-300))
        return bool(ours <= least_objective(formula, h, lam) + slack**2 / lam + abs(ours) * 1e-24)
