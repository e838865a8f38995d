"""A matrix with its measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from theory.base import inputs
from theory.base.labels import require_same_labels
from theory.matrices.operator import Operator, as_operator
from theory.numerics.arithmetic import Array


@dataclass(frozen=True, eq=False)
class Data:
    """y = A x + noise. In a batch, y has one column for each instance."""

    A: Operator
    y: Array

    @classmethod
    def checked(cls, A: Any, y: Any) -> "Data":
        operator = as_operator(A)
        rows = operator.shape[0]
        require_same_labels("y", y, operator.row_labels, "the rows of A")
        return cls(operator, inputs.vector("y", y, rows, f"A has {rows} rows"))

    def estimate(self, x: Any, name: str = "x") -> Array:
        """Check a user's x against A."""
        columns = self.A.shape[1]
        require_same_labels(name, x, self.A.column_labels, "the columns of A")
        return inputs.vector(name, x, columns, f"A has {columns} columns")

    def at_start(self, x: Array | None) -> tuple[Array, Array]:
        """x, by default zero, and its residual y - A x."""
        if x is not None:
            return x, self.y - self.A @ x
        return np.zeros((self.A.shape[1], *self.y.shape[1:]), self.y.dtype, order="F"), self.y
