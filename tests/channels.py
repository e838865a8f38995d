"""Channels of every kind, each with its kernel p(y | z) written out by hand where it has one."""

import numpy as np
from scipy import special, stats

import theory as th

FLIPS = th.Prior.mixture([0.1, 0.9], [-1, 1], [0, 0])
OUTLIERS = th.Prior.mixture([0.9, 0.1], [0, 1], [0.04, 9])


def normal(w, variance):
    return np.exp(-w * w / (2 * variance)) / np.sqrt(2 * np.pi * variance)


def censored(y, z):
    return special.ndtr(-z / 0.5) if y == 0 else normal(y - z, 0.25)


# formula, noise, kernel, and responses to try
NOISY = {
    "logistic": ("logistic", None, lambda y, z: special.expit(y * z), [-1, 1]),
    "poisson": (
        "poisson",
        None,
        lambda y, z: np.exp(y * z - np.exp(z)) / special.factorial(y),
        [0, 1, 7],
    ),
    "probit": ("1 if z > 2*w else -1", 0.04, lambda y, z: special.ndtr(y * z / 0.4), [-1, 1]),
    "flips": ("sign(z)*w", FLIPS, lambda y, z: 0.9 if y * z > 0 else 0.1, [-1, 1]),
    "outliers": (
        "z + w",
        OUTLIERS,
        lambda y, z: 0.9 * normal(y - z, 0.04) + 0.1 * normal(y - z - 1, 9),
        [0.3, -6],
    ),
    "cauchy": (
        "z + w/2",
        stats.cauchy(),
        lambda y, z: 2 / np.pi / (1 + 4 * (y - z) ** 2),
        [0.3, 40],
    ),
    "laplace": ("z + w", stats.laplace(), lambda y, z: np.exp(-abs(y - z)) / 2, [0.3, -4]),
    "one-sided": ("z - w", stats.expon(), lambda y, z: np.exp(y - z) * (z > y), [0.3, -2]),
    "heavy sign": (
        "sign(z - w)",
        stats.cauchy(1),
        lambda y, z: 0.5 + y * np.arctan(z - 1) / np.pi,
        [-1, 1],
    ),
    "censored": ("max(z + w, 0)", 0.25, censored, [0, 1.2]),
    "folded": ("abs(z + w)", 0.25, lambda y, z: normal(y - z, 0.25) + normal(y + z, 0.25), [0.7]),
    "relu": ("max(z, 0) + w", 0.09, lambda y, z: normal(y - max(z, 0), 0.09), [-0.4, 1.5]),
    "tanh": ("tanh(z) + w", 0.09, lambda y, z: normal(y - np.tanh(z), 0.09), [-1.4, 0.5]),
    "intensity": ("z**2 + w", 0.09, lambda y, z: normal(y - z * z, 0.09), [-0.4, 2.5]),
    "rounded": (
        "round(2*(z + w))/2",
        0.09,
        lambda y, z: (
            special.ndtr((0.25 - abs(y - z)) / 0.3) - special.ndtr((-0.25 - abs(y - z)) / 0.3)
        ),
        [-0.5, 2],
    ),
}
NOISELESS = [
    "sign(z)",
    "abs(z)",
    "z**3 - z",
    "max(min(z, 1), -1)",
    "sign(z - 1) + sign(z + 1)",
    "min(floor(z**2), 3)",
    "ceil(-z)",
]
CHANNELS = {name: th.Channel(formula, noise) for name, (formula, noise, *_) in NOISY.items()}
CHANNELS |= {formula: th.Channel(formula) for formula in NOISELESS}
