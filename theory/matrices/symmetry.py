"""The check on a user's symmetric matrix."""

from typing import Any

import numpy as np

from theory.base import inputs
from theory.base.errors import InputError
from theory.base.labels import labels_of, require_agreement
from theory.numerics.arithmetic import Array


def symmetric(name: str, values: Any) -> Array:
    """The matrix, without such asymmetry as rounding to single precision leaves."""
    S = inputs.finite_array(name, values)
    if S.ndim != 2 or S.shape[0] != S.shape[1]:
        raise InputError(f"{name} must be a square matrix, but has shape {S.shape}")
    require_agreement(
        f"the rows of {name}", labels_of(values, 0), labels_of(values, 1), "its columns"
    )
    scale = np.sqrt(np.abs(S.diagonal()))
    if (unequal := np.abs(S - S.T) > 1e-6 * np.outer(scale, scale)).any():
        i, j = np.argwhere(unequal)[0]
        raise InputError(
            f"{name} is not symmetric: [{i}, {j}] is {S[i, j]}, [{j}, {i}] is {S[j, i]}"
        )
    return (S + S.T) / 2
