"""Ax = y rewritten as WAx = Wy, where WA has orthogonal rows of one length.

Newton's method works with A^T A, and so loses the directions that A shrinks by 1e-6 or more.
Equations may be recombined at will, which for gamma = 0 brings those directions back.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import svd

from theory.matrices.columns import Columns
from theory.matrices.operator import Matrix
from theory.numerics.arithmetic import Array
from theory.numerics.positive_definite import inverse

LARGEST_SPARSE = 4 * 10**6  # entries, zeros included
WELL_CONDITIONED = 1e8  # the largest condition number of A^T A that needs no help
# Weaker directions are left out. A dual vector grows as they fall, and its rounding with it.
CUTOFFS = (1e-11, 2e-9, 1e-8, 1e-7)


class Whitening(NamedTuple):
    W: Array
    columns: Columns  # of WA


def whitenings(columns: Columns) -> list[Whitening]:
    """From the most faithful to the most stable; none if A is well conditioned or too large."""
    if not columns.dense and np.prod(columns.shape) > LARGEST_SPARSE:
        return []
    A = columns.whole.written_out()
    if not A.any() or _is_well_conditioned(A / columns.norms):
        return []
    A = A / columns.row_norms[:, None]
    norms = np.linalg.norm(A, axis=0)
    U, s, Vt = svd(A / np.where(norms > 0, norms, 1), full_matrices=False)
    W, WA = (U / s.clip(1e-30)).T / columns.row_norms, Vt * norms
    ranks = dict.fromkeys(np.count_nonzero(s > cutoff * s[0]) for cutoff in CUTOFFS)
    return [Whitening(W[:rank], Columns(Matrix(WA[:rank]))) for rank in ranks]


def _is_well_conditioned(A: Array) -> bool:
    gram = A @ A.T if A.shape[0] < A.shape[1] else A.T @ A
    return inverse(gram, WELL_CONDITIONED) is not None
