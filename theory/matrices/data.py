"""A matrix with its measurements."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from theory.base import inputs
from theory.base.labels import require_same_labels
from theory.matrices.operator import Operator, as_operator
from theory.numerics.arithmetic import Array


@dataclass(frozen=True, eq=False)
class Data:
    """A matrix and its responses, as in y = A x + noise. A batch has a column of y each."""

    A: Operator
    y: Array

    @classmethod
    def checked(cls, A: Any, y: Any, read: Callable[[Any, int], Array] | None = None) -> "Data":
        """From a user's matrix and vector. `read(y, rows)` turns labels into numbers."""
        operator = as_operator(A)
        rows = operator.shape[0]
        require_same_labels("y", y, operator.row_labels, "the rows of A")
        values = read(y, rows) if read else inputs.vector("y", y, rows, f"A has {rows} rows")
        return cls(operator, values)

    def estimate(self, x: Any, name: str = "x") -> Array:
        """Check a user's x against A."""
        columns = self.A.shape[1]
        require_same_labels(name, x, self.A.column_labels, "the columns of A")
        return inputs.vector(name, x, columns, f"A has {columns} columns")

    def zeros(self) -> Array:
        """x = 0, in the precision and with the batch of y."""
        return np.zeros((self.A.shape[1], *self.y.shape[1:]), self.y.dtype, order="F")

    def at_start(self, x: Array | None) -> tuple[Array, Array]:
        """x, by default zero, and its residual y - A x."""
        return (self.zeros(), self.y) if x is None else (x, self.y - self.A @ x)
