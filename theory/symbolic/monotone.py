"""A channel's formula as one function of a line, cut into pieces that can be inverted."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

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

MOST_STEPS = 2**16  # on each side of zero, of a formula that rounds


class Monotone:
    """f between `lo` and `hi`, where it is smooth and rises, falls or is flat throughout."""

    def __init__(self, smooth: sp.Expr, lo: sp.Expr, hi: sp.Expr, oracle: Oracle) -> None:
        self.lo, self.hi = float(lo), float(hi)
        self.value, self.slope = Function(smooth), Function(derivative := smooth.diff(X))
        self.flat, self.straight = derivative == 0, not derivative.has(X)
        first, last = (float(limit(smooth, x, side, oracle)) for x, side in ((lo, 1), (hi, -1)))
        self.least, self.greatest = sorted([first, last])
        self.direction = 1 if first < last else -1
        if not self.straight:
            grid = oracle.grid(smooth, lo, hi)
            grid = grid[np.abs(grid) < 1e150]
            self._grid = np.concatenate([[max(self.lo, -1e150)], grid, [min(self.hi, 1e150)]])
            self._table = np.fmax.accumulate(self.direction * self.value(grid, 1.0))

    @np.errstate(all="ignore")
    def inverse(self, y: Array) -> Array:
        """The point of a piece that is not flat at which f is nearest to y."""
        if self.straight:
            return np.clip((y - self.value(0.0, 1.0)) / self.slope(0.0, 1.0), self.lo, self.hi)
        sign, table = self.direction, self._table
        target, place = np.unique(sign * y, return_inverse=True)
        # Where f only tends to y, the nearest point at which it rounds to its last value will do.
        cell = table.searchsorted(np.minimum(target, table[-1]))
        cell = np.maximum(cell, table.searchsorted(table[0], "right") - 1)
        lo, x = self._grid[cell], self._grid[cell + 1]
        inside = np.flatnonzero((table[0] < target) & (target < table[-1]))

        def excess(x: Array, some: Entries) -> tuple[Array, Array]:
            return sign * self.value(x, 1.0) - target[inside[some]], sign * self.slope(x, 1.0)

        x[inside] = increasing_roots(excess, lo[inside], x[inside], x[inside])
        return x[place]


@lru_cache(maxsize=256)
def monotone_pieces(f: sp.Expr) -> list[Monotone]:
    """Of a formula in z, in order."""
    if f.has(sp.floor):
        raise InputError("noise with a density must come before the rounding, as in floor(z + w)")
    oracle, pieces = Oracle(sp.S.One), []
    for lo, hi, smooth in split(f, oracle):
        if smooth.is_infinite:
            raise InputError(f"it has no finite real value between z = {lo} and {hi}")
        turns = oracle.zeros(smooth.diff(X), lo, hi)
        pieces += [Monotone(smooth, a, b, oracle) for a, b in pairwise([lo, *turns, hi])]
    return pieces


class Steps(NamedTuple):
    """The values of f where it is flat, and the ends of each such interval."""

    values: Array
    ends: Array
    complete: bool = True  # else they go on beyond the last

    @classmethod
    def of(cls, pieces: list[Monotone]) -> "Steps":
        return cls(np.array([p.least for p in pieces]), np.array([(p.lo, p.hi) for p in pieces]))


@lru_cache(maxsize=16)
def rounded_steps(f: sp.Expr) -> Steps:
    """Of g(floor(h(z))), which has too many for SymPy to list."""
    rounded = next(iter(sp.ordered(f.atoms(sp.floor))))
    if (g := f.xreplace({rounded: X})).has(Z, sp.floor) or rounded.args[0].has(sp.floor):
        raise InputError("it may round only once, and z may appear only inside the rounding")
    whole, rows = np.arange(-MOST_STEPS, MOST_STEPS + 1.0), []
    for piece in monotone_pieces(rounded.args[0]):
        passed = whole[(piece.least < whole) & (whole < piece.greatest)]
        cuts = [
            piece.lo,
            *(piece.inverse(passed) if len(passed) else ())[:: piece.direction],
            piece.hi,
        ]
        rows.append((cuts[:-1], np.append(np.floor(piece.least), passed)[:: piece.direction]))
        if piece.greatest > MOST_STEPS + 1:  # the last step stands for all that follow
            rows[-1][1][np.argmax(rows[-1][1])] = math.inf
    starts, counts = map(np.concatenate, zip(*rows, strict=True))
    beyond, at = np.abs(counts) > MOST_STEPS, sp.lambdify(X, g, ["scipy", "numpy"])
    with np.errstate(all="ignore"):
        values, last = (at(counts.clip(-most, most)) + 0.0 for most in (1e150, MOST_STEPS))
    if np.isnan(values).any():
        raise InputError("it has no real value at some whole numbers")
    values[beyond & (values != last)] = math.nan
    new = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    ends, known = np.array([starts[new], [*starts[new[1:]], math.inf]]).T, np.isfinite(values[new])
    known &= ends[:, 0] < ends[:, 1]
    return Steps(values[new][known], ends[known], bool(np.isfinite(values).all()))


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
