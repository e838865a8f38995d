"""How a matrix departs from AMP's ensemble, in which entries are independent N(0, 1/N)."""

import math

import numpy as np

from theory.matrices.operator import Operator, Products

PROBES = 32


def departures(A: Operator) -> list[str]:
    """One sentence, with its remedy, for each of mean, scale and correlation that is off."""
    rows, columns = A.shape
    means = A.T @ np.full(rows, 1 / rows)
    centred = Products(A.shape, lambda x: A @ x - means @ x, lambda z: A.T @ (z - z.mean(axis=0)))
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (columns, PROBES))
    row_norm = float(np.linalg.norm(centred @ probes)) / math.sqrt(PROBES * max(rows - 1, 1))
    slack = 1.1 + 2 / math.sqrt(min(rows, columns))  # what a Gaussian matrix of this size strays by
    causes = []
    if math.sqrt(rows) * np.linalg.norm(means) > slack * row_norm:
        causes.append(
            f"The columns of A have a non-zero mean (typically {np.abs(means).mean():.2g}): "
            "subtract from each column, and from y, its mean."
        )
    if row_norm and not 1 / slack < row_norm < slack:
        causes.append(
            f"The scale of A is off: its entries have variance {row_norm**2:.3g}/N, not 1/N. "
            f"Divide A and y by {row_norm:.3g}, and gamma by {row_norm**2:.3g}."
        )
    if row_norm and (excess := centred.norm / row_norm / (1 + math.sqrt(A.alpha))) > slack:
        causes.append(
            f"The columns of A are correlated or of unequal size: its norm is {excess:.2g} times "
            "that of independent entries. Use VAMP or ADMM."
        )
    return causes
