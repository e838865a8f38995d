"""The linear system of a Newton step on the optimality conditions, and its line search."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, lapack
from scipy.sparse.linalg import LinearOperator, cg

from theory.matrices.columns import Columns
from theory.numerics.arithmetic import Array

ALWAYS_FACTORISED = 250  # up to this side, a sparse system is factorised
FACTORISABLE = 6000  # and up to this one, when conjugate gradients are slow


class Saddle:
    """For the columns S = `chosen`, a vector c and a number shift > 0:

        c dx - A_S^T dnu = a              A_S dx + shift dnu = b

    One unknown is eliminated, leaving the smaller system. c may be negative where A_S^T A_S
    makes up for it; LinAlgError says that it does not. `benign` promises a matrix like AMP's,
    on which conjugate gradients beat a factorisation while the columns are well short of square.
    """

    def __init__(
        self, columns: Columns, chosen: Array, c: Array, shift: float, benign: bool = False
    ) -> None:
        self.columns, self.chosen, self.c, self.shift = columns, chosen, c, shift
        rows = columns.A.shape[0]
        # A little past the square, the Gram matrix that is already there is still the cheaper.
        self.narrow = len(chosen) <= (1.3 if columns.dense else 1) * rows or bool((c <= 0).any())
        self.side = len(chosen) if self.narrow else rows
        self.factor: Array | None = None
        benign = benign and len(chosen) < 0.7 * rows and self.side > ALWAYS_FACTORISED
        if self.side and ((columns.dense and not benign) or self._fits(ALWAYS_FACTORISED)):
            self._factorise()
        self.part = columns.subset(chosen, rough=benign)

    def solve(
        self, a: Array, b: Array, tol: float = 1e-10, for_nu: bool = False
    ) -> tuple[Array, Array]:
        """dx and dnu. `tol` is the relative accuracy, if the solve is an iterative one."""
        if not self.side:
            return a, b / self.shift
        # An inexact dx would spoil dnu, so where dnu is all that is wanted, it is iterated on.
        if self.narrow and (self.factor is not None or not for_nu):
            dx = self._inverse(self._narrow_product, self.part.T @ b + self.shift * a, tol)
            if dx is not None:
                return dx, (b - self.part @ dx) / self.shift
        elif (
            dnu := self._inverse(self._wide_product, b - self.part @ (a / self.c), tol)
        ) is not None:
            return (a + self.part.T @ dnu) / self.c, dnu
        self._factorise()
        return self.solve(a, b)

    def _narrow_product(self, dx: Array) -> Array:
        return self.part.T @ (self.part @ dx) + self.shift * self.c * dx

    def _wide_product(self, dnu: Array) -> Array:
        return self.part @ (self.part.T @ dnu / self.c) + self.shift * dnu

    def _fits(self, side: int) -> bool:
        return self.columns.entries is not None and self.side <= side

    def _factorise(self) -> None:
        added: Array | float
        for attempt in range(4):
            if self.narrow:
                matrix, added = self.columns.gram(self.chosen), self.shift * self.c
            else:
                matrix, added = self.columns.outer(self.chosen, 1 / self.c), self.shift
            diagonal = np.einsum("ii->i", matrix)
            diagonal += added + attempt * 1e-16 * 1e3**attempt * diagonal  # against rounding
            self.factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
            if not failed:
                return
            if (self.c < 0).any():
                break
        raise LinAlgError("the Newton system is not positive definite")

    def _inverse(self, product: Any, right: Array, tol: float) -> Array | None:
        """None if it is better to factorise after all."""
        if self.factor is not None:
            return lapack.dpotrs(self.factor, right, lower=True)[0]
        size, scaling = len(right), None
        if product == self._narrow_product:
            diagonal = self.columns.squares[self.chosen] + self.shift * np.abs(self.c)
            scaling = LinearOperator((size, size), lambda v: v / diagonal, dtype=float)
        system = LinearOperator((size, size), product, dtype=float)
        patience = 50 + self.side // 4 if self._fits(FACTORISABLE) else 3000
        scale = np.abs(right).max() or 1.0  # float32 has little range
        answer, failed = cg(system, right / scale, rtol=tol, maxiter=patience, M=scaling)
        return None if failed and self._fits(FACTORISABLE) else answer * scale


def step_length(descent: Callable[[float], float]) -> float:
    """A t in [0, 1] near the least point of a convex function, given minus its derivative."""
    low, high, at_low, at_high = 0.0, 1.0, descent(0.0), descent(1.0)
    if not (first := at_low) > 0:
        return 0.0
    if at_high > -1e-3 * first:
        return 1.0
    for attempt in range(60):
        # Where the derivative bends sharply, the secant alone would crawl.
        t = low + (high - low) * at_low / (at_low - at_high)
        if attempt % 2:
            t = (low * high) ** 0.5 if low else min(t, high / 8)
        if 0 <= (value := descent(t)) < 0.1 * first:
            return t
        low, at_low, high, at_high = (
            (t, value, high, at_high) if value > 0 else (low, at_low, t, value)
        )
        if high - low < 1e-3 * low:
            return high
    return low
