"""Cut the line, from the inside of a formula outwards, into intervals where it is smooth."""

from typing import Any, NamedTuple

import sympy as sp
from sympy.core.relational import Relational

from theory.base.errors import InputError, NoProxError
from theory.symbolic.effort import built
from theory.symbolic.language import GROWING, X, Z
from theory.symbolic.oracle import Oracle

MAX_PIECES = 100


class Interval(NamedTuple):
    """On the open interval (lo, hi) the formula equals `smooth`, which is oo outside its domain."""

    lo: sp.Expr
    hi: sp.Expr
    smooth: sp.Expr


class _Cut(Exception):
    """The formula changes at these points inside the interval."""


class _NotReal(Exception):
    pass


def split(formula: sp.Expr, oracle: Oracle) -> list[Interval]:
    if _tower(formula) > 2:
        raise InputError("the formula stacks exponentials beyond what can be analysed")
    waiting, done = [(-sp.oo, sp.oo)], list[Interval]()
    while waiting:
        lo, hi = waiting.pop()
        try:
            done.append(Interval(lo, hi, _Resolver(oracle, lo, hi).whole(formula)))
        except _Cut as cut:
            ends = [lo, *cut.args, hi]
            waiting += reversed(list(zip(ends, ends[1:], strict=False)))
        if len(waiting) + len(done) > MAX_PIECES:
            raise InputError(f"the formula has more than {MAX_PIECES} pieces")
    return done


def _tower(node: sp.Basic) -> int:
    """How high exponentials are stacked. A power c**x counts twice, as SymPy expands it exactly."""
    growing = isinstance(node, GROWING) and node.has(X, Z)
    own = 2 if node.is_Pow and node.args[1].has(X, Z) else growing
    return own + max(map(_tower, node.args), default=0)


def value_at(formula: sp.Expr, point: sp.Expr, oracle: Oracle) -> sp.Expr:
    """The formula's own value at a point: oo if it has none that is real."""
    value = oracle.substituted(_Resolver(oracle, point, point).whole(formula), point)
    return value if oracle.is_real(value) else sp.oo


class _Resolver:
    """Replaces every switch in a formula by the branch that it takes on one interval."""

    def __init__(self, oracle: Oracle, lo: sp.Expr, hi: sp.Expr) -> None:
        self.oracle, self.lo, self.hi = oracle, lo, hi
        if lo.is_finite and hi.is_finite:
            self.inside = (lo + hi) / 2
        else:
            self.inside = lo + 1 if lo.is_finite else hi - 1 if hi.is_finite else sp.S.Zero

    def whole(self, formula: sp.Expr) -> sp.Expr:
        try:
            smooth = self.resolve(formula)
        except _NotReal:
            return sp.oo
        if smooth is -sp.oo:
            raise NoProxError("the formula is -oo somewhere, so it has a prox for no lam")
        return smooth

    def sign(self, g: sp.Expr) -> int:
        if self.lo != self.hi and (zeros := self.oracle.zeros(g, self.lo, self.hi)):
            raise _Cut(*zeros)
        value = self.oracle.substituted(g, self.inside)
        if value not in (sp.oo, -sp.oo) and not self.oracle.is_real(value):
            raise _NotReal
        return self.oracle.compare(value)

    def order(self, a: sp.Expr, b: sp.Expr) -> int:
        if a.is_infinite or b.is_infinite:
            return self.oracle.compare(a, b)
        return self.sign(a - b)

    def resolve(self, node: Any) -> Any:
        if node.is_Atom:  # put in only now, or SymPy would drop the domain of 0*log(z) or sqrt(y)
            return self.oracle.given.get(node, node)
        if isinstance(node, sp.Piecewise):
            return next((self.resolve(e) for e, test in node.args if self.holds(test)), sp.oo)
        self.oracle.spend(4)
        resolved: dict[sp.Basic, sp.Basic] = {}
        for argument in _waves_last(node):
            if node.is_Add and argument.has(sp.sin, sp.cos) and sp.oo in resolved.values():
                return sp.oo
            resolved[argument] = self.resolve(argument)
        arguments = [resolved[argument] for argument in node.args]
        first = arguments[0]
        match node:
            case sp.Abs():
                return self.sign(first) * first
            case sp.sign():
                return sp.Integer(self.sign(first))
            case sp.Heaviside():
                return sp.Rational(self.sign(first) + 1, 2)
            case sp.Max() | sp.Min():
                for other in arguments[1:]:
                    if self.order(other, first) == (1 if isinstance(node, sp.Max) else -1):
                        first = other
                return first
            case Relational():
                return node.func(self.order(*arguments), 0)
        if any(argument.is_infinite for argument in arguments):
            return self.with_infinity(node, arguments)
        if (radicand := _must_not_be_negative(node, arguments)) is not None:
            if self.sign(radicand) < 0:
                raise _NotReal
        elif node.is_Pow and arguments[1].is_negative and self.sign(first) == 0:
            raise _NotReal
        # The arguments may have lost a switch that SymPy now puts back, as in sqrt(x**2).
        result = built(node.func, arguments)
        return self.resolve(result) if result.has(sp.Abs) else result

    def holds(self, condition: Any) -> bool:
        try:
            if isinstance(condition, sp.And | sp.Or):
                return (all if isinstance(condition, sp.And) else any)(
                    map(self.holds, _waves_last(condition))
                )
            return bool(self.resolve(condition))
        except _NotReal:
            return False

    def with_infinity(self, node: sp.Expr, arguments: list[sp.Expr]) -> sp.Expr:
        if node.is_Mul:
            arguments = [a if a.is_infinite else self.sign(a) for a in arguments]
        elif node.is_Add:
            arguments = [a for a in arguments if a.is_infinite]
        value = node.func(*arguments)
        if value.has(sp.nan, sp.zoo, sp.AccumBounds):
            raise _NotReal
        return value


def _waves_last(node: sp.Basic) -> list[sp.Basic]:
    """A wave can be followed only on a bounded piece, which the other parts may cut out."""
    return sorted(node.args, key=lambda part: part.has(sp.sin, sp.cos))


def _must_not_be_negative(node: sp.Expr, arguments: list[sp.Expr]) -> sp.Expr | None:
    match node:
        case sp.log():
            return arguments[0]
        case sp.Pow() if not arguments[1].is_Integer:
            return arguments[0]
        case sp.asin() | sp.acos() | sp.atanh():
            return (1 - arguments[0]) * (1 + arguments[0])
        case sp.acosh():
            return arguments[0] - 1
    return None
