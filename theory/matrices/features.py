"""What the classifiers do with a dense or sparse matrix of features."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from theory.matrices.operator import Matrix, Operator, Products
from theory.numerics.arithmetic import Array
from theory.numerics.positive_definite import inverse

LONGEST_FACTORISED = 1000  # side of a Gram matrix. A sparse matrix beyond it is only multiplied
FEW_COLUMNS = 200  # up to here P^T P is cheap, and unlike P P^T it ignores the features' units


def with_column(X: Any, value: float) -> Any:
    column = np.full((X.shape[0], 1), value)
    return sparse.hstack([X, column], "csc") if sparse.issparse(X) else np.hstack([X, column])


def for_a_few_solves(X: Any) -> Operator:
    return Products(X.shape, X.dot, X.T.dot) if _too_large(X) else Matrix(X)


def first_stage(X: Any) -> int:
    """Steps of ADMM before Newton's method is tried. Without a factorisation they are dear."""
    return 2 if _too_large(X) else 10


def _too_large(X: Any) -> bool:
    return sparse.issparse(X) and min(X.shape) > LONGEST_FACTORISED


def newton_solve(P: Any, ridge: float, b: Array) -> Array:
    """(P^T P + ridge I)^-1 b, well enough for a Newton step; zero if rounding prevents it."""
    rows, columns = P.shape
    if rows == 0:
        return b / ridge
    if _too_large(P):
        transposed, shape = P.T, (columns, columns)
        system = LinearOperator(shape, lambda v: transposed @ (P @ v) + ridge * v, dtype=float)
        # In a wide P most eigenvalues equal the ridge, and a preconditioner would scatter them.
        jacobi = (
            sparse.diags_array(1 / (P.power(2).sum(axis=0) + ridge)) if rows >= columns else None
        )
        return cg(system, b, rtol=1e-3, maxiter=500, M=jacobi)[0]
    by_columns = columns <= max(rows, FEW_COLUMNS)
    gram = P.T @ P if by_columns else P @ P.T
    gram = gram.toarray() if sparse.issparse(gram) else gram
    np.fill_diagonal(gram, gram.diagonal() + ridge)
    if not (solver := inverse(gram)):
        return 0 * b
    if by_columns:
        return solver(b)
    x = np.zeros_like(b)
    for _ in range(3):  # the difference cancels, so the solve is repeated on what it leaves
        left = b - P.T @ (P @ x) - ridge * x
        x += (left - P.T @ solver(P @ left)) / ridge
    return x
