"""The duality gap of  min -log det P + trace(S P) + sum weight_ij |P_ij|."""

import numpy as np
from scipy import linalg

from theory.numerics.arithmetic import Array
from theory.numerics.positive_definite import cholesky


def precision_gap(S: Array, weights: Array, P: Array, multiplier: Array) -> float:
    """Infinite unless both P and the dual point are positive definite.

    The dual point W = S + a subgradient of the penalty at P takes `multiplier` where P is zero.
    The gap is then the sum of e - log(1 + e) over the eigenvalues e of PW - I, which has none of
    the cancellation that a difference of two objectives suffers.
    """
    W = S + np.where(P == 0, multiplier.clip(-weights, weights), weights * np.sign(P))
    if (root := cholesky(P)) is None:
        return np.inf
    e = linalg.eigvalsh(root.T @ W @ root - np.eye(len(P)))
    if e[0] <= -1:
        return np.inf
    return float(np.where(abs(e) < 1e-5, e**2 / 2 + abs(e) ** 3, e - np.log1p(e)).sum())
