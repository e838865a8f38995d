"""The one solve with a symmetric positive definite matrix."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg, splu

from theory.numerics.arithmetic import Array

Map = Callable[[Array], Array]


def cholesky(matrix: Array, overwrite: bool = False) -> Array | None:
    """The lower factor, or None if the matrix is not positive definite."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=not overwrite, overwrite_a=overwrite)
    return None if failed else factor


def inverse(matrix: Array | sparse.sparray, worst_condition: float = math.inf) -> Map | None:
    """b -> matrix^-1 b, or None if it is singular or nearly so. A dense matrix is used up."""
    if not isinstance(matrix, np.ndarray):
        try:
            lu = splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        except RuntimeError:
            return None
        pivots = lu.U.diagonal()
        return lu.solve if pivots.min() * worst_condition > pivots.max() else None
    norm = np.linalg.norm(matrix, 1) if worst_condition < math.inf else 0
    if (factor := cholesky(matrix, overwrite=True)) is None:
        return None
    if norm and not lapack.dpocon(factor, norm, uplo="L")[0] * worst_condition > 1:
        return None
    return lambda b: lapack.dpotrs(factor, b, lower=True)[0]


def conjugate_gradients(
    product: Map, b: Array, tol: float, steps: int, preconditioner: Map | None = None
) -> tuple[Array, bool]:
    """The solution, and whether it reached the relative accuracy `tol`."""

    def operator(times: Map | None) -> LinearOperator | None:
        return times and LinearOperator((len(b), len(b)), times, dtype=b.dtype)

    scale = np.abs(b).max() or 1.0  # float32 has little range
    x, failed = cg(
        operator(product), b / scale, rtol=tol, maxiter=steps, M=operator(preconditioner)
    )
    return x * scale, not failed
