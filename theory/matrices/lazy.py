"""Random matrices that are sampled only along the directions in which they are asked for.

The answers have exactly the distribution that a dense matrix would give. T products cost O(NT)
memory and O(NT^2) time (Y. M. Lu, "Householder Dice", arXiv:2101.07464).
"""

import math
from collections.abc import Callable

import numpy as np

from theory.matrices.operator import Operator
from theory.numerics.arithmetic import Array, by_column

_DEPENDENT = 1e-15  # a query with less than this share outside the span is taken to lie in it


class _Rows:
    """A growing list of vectors in one block. Pages that are not yet used cost no memory."""

    def __init__(self, length: int, expected: int) -> None:
        self._block, self.count = np.empty((max(expected, 1), length)), 0

    @property
    def all(self) -> Array:
        return self._block[: self.count]

    def new(self) -> Array:
        if self.count == len(self._block):
            known, self._block = self._block, np.empty((2 * self.count, self._block.shape[1]))
            self._block[: self.count] = known
        self.count += 1
        return self._block[self.count - 1]


class _Span(_Rows):
    """An orthonormal basis of the queries so far."""

    def __init__(self, length: int, expected: int) -> None:
        super().__init__(length, min(expected, length))

    def absorb(self, x: Array) -> Array:
        """The coordinates of x, after extending the basis if x needs that."""
        basis, size = self.all, math.sqrt(x @ x)
        coordinates, rest, remaining = np.zeros(self.count), x, size
        # Converging iterates lie almost in the span, where one projection leaves mostly rounding.
        for _ in range(2):
            along, before = basis @ rest, remaining
            coordinates += along
            rest = rest - along @ basis
            remaining = math.sqrt(rest @ rest)
            if not remaining > _DEPENDENT * size or self.count == len(x):
                break
            if remaining > before / 2:
                np.divide(rest, remaining, out=self.new())
                return np.append(coordinates, remaining)
        return coordinates


class _Lazy(Operator):
    """Each side keeps the span of its queries, and their answers."""

    _right: tuple[_Rows, _Rows]
    _left: tuple[_Rows, _Rows]
    _answer: Callable[..., Array]

    def __matmul__(self, x: Array) -> Array:
        return by_column(lambda v: self._answer(v, *self._right, *self._left), x)

    def transposed_times(self, z: Array) -> Array:
        return by_column(lambda v: self._answer(v, *self._left, *self._right), z)


class LazyGaussian(_Lazy):
    """Independent N(0, 1/N) entries. `queries` is about how many products each way will come."""

    def __init__(self, rows: int, columns: int, rng: np.random.Generator, queries: int) -> None:
        self.shape, self._rng = (rows, columns), rng
        self._right = _Span(columns, queries), _Rows(rows, min(queries, columns))
        self._left = _Span(rows, queries), _Rows(columns, min(queries, rows))

    def _answer(
        self, x: Array, asked: _Span, answers: _Rows, opposite: _Span, opposite_answers: _Rows
    ) -> Array:
        coordinates = asked.absorb(x)
        if asked.count > answers.count:
            # Fixed along the queries from the other side, and freshly Gaussian elsewhere.
            fresh = self._rng.standard_normal(out=answers.new())
            fresh /= math.sqrt(self.shape[1])
            fresh += (opposite_answers.all @ asked.all[-1] - opposite.all @ fresh) @ opposite.all
        return coordinates @ answers.all


class LazyHaar(_Lazy):
    """A uniformly random orthogonal matrix. `queries` counts the products both ways."""

    def __init__(self, size: int, rng: np.random.Generator, queries: int) -> None:
        self.shape, self._rng = (size, size), rng
        self._right = _Span(size, queries), _Span(size, queries)
        self._left = self._right[::-1]

    def _answer(self, x: Array, asked: _Span, answers: _Span, *_: _Rows) -> Array:
        coordinates = asked.absorb(x)
        while answers.count < asked.count:
            answers.absorb(self._rng.standard_normal(len(x)))
        return coordinates @ answers.all
