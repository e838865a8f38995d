"""A channel's formula as one function of a line, cut into pieces that can be inverted."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from theory.base.errors import InputError
from theory.numerics.arithmetic import Array
from theory.numerics.roots import Entries, increasing_roots
from theory.symbolic.asymptotics import limit
from theory.symbolic.compiled import Function
from theory.symbolic.language import W, X, Z
from theory.symbolic.oracle import Oracle
from theory.symbolic.splitting import split


class Monotone:
    """f between `lo` and `hi`, where it is smooth and rises, falls or is flat throughout."""

    def __init__(self, smooth: sp.Expr, lo: sp.Expr, hi: sp.Expr, oracle: Oracle) -> None:
        self.lo, self.hi = float(lo), float(hi)
        self.value, self.slope = Function(smooth), Function(derivative := smooth.diff(X))
        self.flat, self.straight = derivative == 0, not derivative.has(X)
        first, last = (float(limit(smooth, x, side, oracle)) for x, side in ((lo, 1), (hi, -1)))
        self.least, self.greatest = sorted([first, last])
        self._direction = 1 if first < last else -1
        if not self.straight:
            grid = oracle.grid(smooth, lo, hi)
            grid = grid[np.abs(grid) < 1e150]
            self._grid = np.concatenate([[max(self.lo, -1e150)], grid, [min(self.hi, 1e150)]])
            self._table = np.fmax.accumulate(self._direction * self.value(grid, 1.0))

    @np.errstate(all="ignore")
    def inverse(self, y: Array) -> Array:
        """The point of a piece that is not flat at which f is nearest to y."""
        if self.straight:
            return np.clip((y - self.value(0.0, 1.0)) / self.slope(0.0, 1.0), self.lo, self.hi)
        sign = self._direction
        target, place = np.unique(sign * y, return_inverse=True)

        def excess(x: Array, some: Entries) -> tuple[Array, Array]:
            return sign * self.value(x, 1.0) - target[some], sign * self.slope(x, 1.0)

        # Where f only tends to y, the nearest point at which it rounds to its last value will do.
        table = self._table
        cell = table.searchsorted(np.minimum(target, table[-1]))
        cell = np.maximum(cell, table.searchsorted(table[0], "right") - 1)
        lo, hi = self._grid[cell], self._grid[cell + 1]
        return increasing_roots(excess, lo, hi, hi)[place]


@lru_cache(maxsize=256)
def monotone_pieces(f: sp.Expr) -> list[Monotone]:
    """Of a formula in z, in order."""
    oracle, pieces = Oracle(sp.S.One), []
    for lo, hi, smooth in split(f, oracle):
        if smooth.is_infinite:
            raise InputError(f"it has no finite real value between z = {lo} and {hi}")
        turns = oracle.zeros(smooth.diff(X), lo, hi)
        pieces += [Monotone(smooth, a, b, oracle) for a, b in pairwise([lo, *turns, hi])]
    return pieces


def noise_inside(formula: sp.Expr) -> tuple[sp.Expr, float] | None:
    """(f, b), if the formula is f(z + b w)."""

    def multiplied_out(e: sp.Expr) -> sp.Expr:
        return e.replace(lambda u: u.is_Add and u.has(W), lambda u: sp.expand_mul(u, deep=False))

    formula = formula.replace(
        lambda e: isinstance(e, Relational), lambda e: e.func(e.lhs - e.rhs, 0)
    )
    for total in sp.ordered(formula.atoms(sp.Add)):
        b = total.coeff(W) / total.coeff(Z) if total.coeff(Z) else sp.S.Zero
        if b.is_number and b and not (f := multiplied_out(formula.subs(Z, Z - b * W))).has(W):
            return f, float(b)
    return None


def noise_after(formula: sp.Expr) -> tuple[sp.Expr, float] | None:
    """(f, b), if the formula is f(z) + b w."""
    f, rest = sp.expand_mul(formula, deep=False).as_independent(W, as_Add=True)
    return (f, float(b)) if (b := sp.factor_terms(rest) / W).is_number else None
