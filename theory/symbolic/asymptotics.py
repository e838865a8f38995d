"""Limits, from the first terms of an expansion in powers, logarithms and exponentials of t -> oo.

Such expansions are transseries: each function of the language maps one to another. SymPy's own
`limit` can run for ever, and is wrong on some sums of exponentials.
"""

from collections.abc import Iterable, Iterator
from functools import cache, cmp_to_key, reduce
from itertools import groupby
from typing import TypeAlias

import sympy as sp

from theory.base.errors import InputError
from theory.symbolic.effort import power, size
from theory.symbolic.language import H, X
from theory.symbolic.oracle import Oracle

# A scale is exp(sum of c s) over its pairs (s, c). Each s is a scale that grows, or a whole number
# k, which stands for the logarithm taken k times. So t^c is {(1, c)}, and exp(-t) is {(0, -1)}.
Scale: TypeAlias = "frozenset[tuple[Scale | int, sp.Expr]]"
Term: TypeAlias = tuple[Scale, sp.Expr]
Series: TypeAlias = list[Term]  # largest first. A coefficient of NaN marks the order of the rest

_ONE: Scale = frozenset()
_LENGTHS = 2, 4, 8, 16, 48
_REWRITTEN = {
    sp.sinh: (sp.exp(X) - sp.exp(-X)) / 2,
    sp.cosh: (sp.exp(X) + sp.exp(-X)) / 2,
    sp.tanh: 1 - 2 / (sp.exp(2 * X) + 1),
    sp.asinh: sp.log(X + sp.sqrt(X**2 + 1)),
    sp.acosh: sp.log(X + sp.sqrt(X**2 - 1)),
    sp.atanh: (sp.log(1 + X) - sp.log(1 - X)) / 2,
    sp.asin: 2 * sp.atan(X / (1 + sp.sqrt(1 - X**2))),
    sp.acos: sp.pi / 2 - 2 * sp.atan(X / (1 + sp.sqrt(1 - X**2))),
    sp.erf: 1 - sp.erfc(X),
}


class _TooShort(Exception):
    """Every term that was kept has cancelled."""


def limit(g: sp.Expr, point: sp.Expr, side: int, oracle: Oracle) -> sp.Expr:
    """The limit of g at `point`, from the right if `side` is 1 and from the left if -1."""
    value = oracle.substituted(g, point) if point.is_finite else sp.nan
    # At an irrational point SymPy may not see that a denominator is zero.
    if point.is_Rational and oracle.is_real(value):
        return value
    t, step = _scale(0), sp.Integer(side)
    x = [(_ONE, point), (_raised(t, -1), step)] if point.is_finite else [(t, -step)]
    for length in _LENGTHS:
        expansion = _Expansion(oracle, length)
        try:
            large, constant, _ = expansion.parts(expansion.of(g, {X: expansion.sum(x)}))
            if large:
                return expansion.sign(large[0][1]) * sp.oo
            if constant is not sp.nan:
                return sp.S.Zero if oracle.vanishes(constant) else constant
        except _TooShort:
            pass
    raise InputError(f"cannot find the limit of {g} at x = {point}")


def _scale(key: "Scale | int") -> Scale:
    return frozenset({(key + 1, sp.S.One)}) if isinstance(key, int) else key


def _key(scale: Scale) -> "Scale | int":
    return next((k - 1 for k, _ in scale if isinstance(k, int) and scale == _scale(k - 1)), scale)


def _raised(scale: Scale, p: sp.Expr) -> Scale:
    return frozenset((key, c * p) for key, c in scale)


def _times(a: Scale, b: Scale) -> Scale:
    powers = dict(a)
    for key, c in b:
        powers[key] = powers.get(key, 0) + c
    return frozenset((key, c) for key, c in powers.items() if c != 0)


@cache
def _taylor(f: sp.FunctionClass, k: int) -> sp.Expr:
    return _taylor(f, k - 1).diff(H) / k if k else f(H)


class _Expansion:
    """Arithmetic on series that are cut after `length` terms."""

    def __init__(self, oracle: Oracle, length: int) -> None:
        self.oracle, self.length = oracle, length
        self.order = cache(self._order)

    def _order(self, a: "Scale | int", b: "Scale | int") -> int:
        """1 if a outgrows b, -1 if b outgrows a, and 0 if they are equal."""
        if isinstance(a, int) and isinstance(b, int):
            return (a < b) - (b < a)
        ratio = self._collected(_times(_scale(a), _raised(_scale(b), -1)))
        return next(filter(None, (self.oracle.compare(c) for _, c in ratio)), 0)

    def _collected(self, terms: Iterable[tuple["Scale | int", sp.Expr]]) -> Iterator[Term]:
        rank = cmp_to_key(self.order)
        ordered = sorted(terms, key=lambda term: rank(term[0]), reverse=True)
        for _, group in groupby(ordered, lambda term: rank(term[0])):
            keys, coefficients = zip(*group, strict=True)
            self.oracle.spend(2 * len(keys) + sum(map(size, coefficients)) // 8)
            if (total := self.oracle.total(coefficients)) != 0:
                yield _scale(keys[0]), total

    def sum(self, terms: Iterable[Term]) -> Series:
        series: Series = []
        for scale, c in self._collected(terms):
            if c is sp.nan or len(series) == self.length:
                return [*series, (scale, sp.nan)]
            series.append((scale, c))
        return series

    def product(self, a: Series, b: Series) -> Series:
        return self.sum((_times(s, t), c * d) for s, c in a for t, d in b)

    def sign(self, c: sp.Expr) -> int:
        if c is sp.nan:
            raise _TooShort
        # Sums have lost their rounding errors already, so a tiny float is not zero.
        return int(sp.sign(self.oracle.number(c))) if c.has(sp.Float) else self.oracle.compare(c)

    def stripped(self, u: Series) -> Series:
        """Without the leading terms that are zero although they do not look it."""
        return next((u[i:] for i, (_, c) in enumerate(u) if c is sp.nan or self.sign(c)), [])

    def parts(self, u: Series) -> tuple[Series, sp.Expr, Series]:
        """What grows, what stays and what vanishes."""
        large, same, small = ([t for t in u if self.order(t[0], _ONE) == k] for k in (1, 0, -1))
        return self.stripped(large), same[0][1] if same else sp.S.Zero, small

    def factored(self, u: Series) -> tuple[Scale, sp.Expr, Series]:
        """u = scale c (1 + small)."""
        if not (u := self.stripped(u)) or u[0][1] is sp.nan:
            raise _TooShort
        (scale, c), *rest = u
        return scale, c, self.product(rest, [(_raised(scale, -1), 1 / c)])

    def power_series(self, coefficients: Iterable[sp.Expr], small: Series) -> Series:
        total: Series = []
        for c in reversed([*coefficients, sp.nan]):
            total = self.sum([(_ONE, c), *self.product(total, small)])
        return total

    def of(self, node: sp.Expr, known: dict[sp.Expr, Series]) -> Series:
        """The series of an expression, given that of x."""
        if node not in known:
            known[node] = self._of(node, known) if node.has(X) else self.sum([(_ONE, node)])
        return known[node]

    def _of(self, node: sp.Expr, known: dict[sp.Expr, Series]) -> Series:
        u, *others = (self.of(argument, known) for argument in node.args)
        match node:
            case sp.Add():
                return self.sum(term for series in (u, *others) for term in series)
            case sp.Mul():
                return reduce(self.product, others, u)
            case sp.Pow() if node.exp.has(X):
                return self.exp(self.product(others[0], self.log(u)))
            case sp.Pow():
                return self.power(u, node.exp)
            case sp.exp():
                return self.exp(u)
            case sp.log():
                return self.log(u)
        if node.func in _REWRITTEN:
            return self.of(_REWRITTEN[node.func], {X: u})
        return self.bounded(node.func, u)

    def power(self, u: Series, p: sp.Expr) -> Series:
        if p.is_Integer and 0 < p < self.length:
            return reduce(self.product, [u] * p)
        if p.is_positive and len(u := self.stripped(u)) <= 1:
            return [(_raised(scale, p), power(c, p)) for scale, c in u]
        scale, c, small = self.factored(u)
        binomials = [sp.ff(p, k) / sp.factorial(k) for k in range(self.length)]
        return self.product([(_raised(scale, p), power(c, p))], self.power_series(binomials, small))

    def exp(self, u: Series) -> Series:
        large, c, small = self.parts(u)
        if large and large[-1][1] is sp.nan:
            if self.sign(large[0][1]) > 0:
                raise _TooShort
            return [(frozenset({(_key(large[0][0]), large[0][1] / 2)}), sp.nan)]
        rest = self.power_series((1 / sp.factorial(k) for k in range(self.length)), small)
        return self.product([(frozenset((_key(s), d) for s, d in large), sp.exp(c))], rest)

    def log(self, u: Series) -> Series:
        scale, c, small = self.factored(u)
        constant = sp.S.Zero if self.oracle.vanishes(sp.log(c)) else sp.log(c)
        coefficients = [constant, *(sp.Rational(-((-1) ** k), k) for k in range(1, self.length))]
        rest = self.power_series(coefficients, small)
        return self.sum([*((_scale(key), d) for key, d in scale), *rest])

    def bounded(self, f: sp.FunctionClass, u: Series) -> Series:
        """sin, cos, atan or erfc."""
        large, c, small = self.parts(u)
        if c is sp.nan and not large:
            raise _TooShort
        if not large:
            values = (_taylor(f, k).xreplace({H: c}) for k in range(self.length))
            if f in (sp.sin, sp.cos):
                values = (sp.S.Zero if self.oracle.vanishes(v) else v for v in values)
            return self.power_series(values, small)
        if f is sp.atan:
            return self.of(self.sign(large[0][1]) * sp.pi / 2 - sp.atan(1 / X), {X: u})
        if f is sp.erfc:
            coefficients = ((-1) ** k * sp.rf(sp.S.Half, k) for k in range(self.length))
            series = self.power_series(coefficients, self.of(X**-2, {X: u}))
            tail = self.product(self.of(sp.exp(-(X**2)) / (X * sp.sqrt(sp.pi)), {X: u}), series)
            return self.sum([(_ONE, sp.Integer(1 - self.sign(large[0][1]))), *tail])
        return [(_ONE, sp.nan)]
