"""Bounds on SymPy's work. They count and never time, so every machine accepts the same formulas."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import sympy as sp
from sympy.polys.polyerrors import BasePolynomialError

from theory.base.errors import InputError
from theory.base.threads import MPMATH_LOCK
from theory.symbolic.language import SMOOTH

DIGITS = 120  # of a number that has no closed form
MAX_SIZE = 5000  # of a formula
MAX_WORK = 600_000  # of its analysis, in units of size: a few seconds
MAX_BITS = 20_000  # of an exact number
_MOST_TERMS = 200

# How SymPy and mpmath say that they cannot do something.
_GIVING_UP = (
    *(NotImplementedError, BasePolynomialError),
    *(RecursionError, ArithmeticError, MemoryError, TypeError, ValueError),
)


def beyond(reason: str) -> InputError:
    return InputError(f"the formula is beyond what can be analysed: {reason}")


@contextmanager
def analysing() -> Iterator[None]:
    """Use SymPy, one thread at a time, and refuse the formula if SymPy gives up."""
    try:
        with MPMATH_LOCK:
            yield
    except InputError:
        raise
    except _GIVING_UP as error:
        raise beyond(str(error).strip().partition("\n")[0] or type(error).__name__) from error


@lru_cache(maxsize=4096)
def size(node: sp.Basic) -> int:
    """The nodes that SymPy visits to evaluate an expression. It visits every factor twice."""
    if node.is_Rational:
        return 1 + _bits(node) // 200
    return 1 + (2 if node.is_Mul else 1) * sum(map(size, node.args))


def expands_well(expression: sp.Expr, degree: int = 100) -> bool:
    """Multiplied out over one denominator, it has few terms, and no more than this degree."""
    if size(expression) > MAX_SIZE:
        return False
    unknowns: set[sp.Expr] = set()
    return all(
        d <= degree and min(terms, math.comb(d + len(unknowns), d)) <= _MOST_TERMS
        for d, terms in (_expanded(part, unknowns) for part in expression.as_numer_denom())
    )


def factors_well(expression: sp.Expr) -> bool:
    """Factoring can take a time that is exponential in the degree, and looks for large primes."""
    return _bits(expression) < 300 and expands_well(expression, degree=24)


def factored(expression: sp.Expr) -> sp.Expr:
    return sp.factor(expression) if factors_well(expression) else expression


def _expanded(node: sp.Expr, unknowns: set[sp.Expr]) -> tuple[int, int]:
    """Bounds on the degree and the number of terms, in `unknowns` that are collected on the way."""
    if node.is_Number:
        return 0, 1
    if node.is_Add or node.is_Mul:
        degrees, terms = zip(*(_expanded(part, unknowns) for part in node.args), strict=True)
        return (max(degrees), sum(terms)) if node.is_Add else (sum(degrees), math.prod(terms))
    if node.is_Pow and node.exp.is_Rational and node.exp > 1:
        (degree, count), power = _expanded(node.base, unknowns), math.ceil(node.exp)
        return degree * power, min(count, _MOST_TERMS + 1) ** min(power, 8)
    unknowns.add(node)
    inside = (part for part in node.args if not part.is_Atom)  # SymPy multiplies these out too
    return 1, 1 if all(expands_well(part) for part in inside) else 10**9


def built(function: sp.FunctionClass, arguments: Sequence[sp.Expr]) -> sp.Expr:
    """function(*arguments), unless SymPy would work out an enormous number on the way."""
    if function is sp.Pow:
        return power(*arguments)
    if function in SMOOTH and function is not sp.log:
        _refuse_astronomical(arguments[0])
    for term in sp.Add.make_args(arguments[0]) if function is sp.exp else ():
        if term.is_number and term.has(sp.log):  # exp(c log(b)) becomes b**c
            _refuse_long(term.as_coeff_Mul()[0], term.as_coeff_Mul()[1])
    return function(*arguments)


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    _refuse_astronomical(exponent)
    if exponent.is_number:
        _refuse_long(exponent.as_coeff_Mul()[0], base)
    factor, rest = base.as_coeff_Mul(rational=True)
    if exponent.is_Rational and exponent.q > 100 and factor.is_Rational:
        # SymPy takes whole powers of primes out of a root, and multiplies out what is left.
        for whole, p in (factor.p, exponent.p), (factor.q, -exponent.p):
            left = [k * p % exponent.q for k in sp.Integer(whole).factors(limit=2**15).values()]
            if sum(left) > MAX_BITS * math.gcd(*left):
                return (sp.sign(factor) * rest) ** exponent * abs(factor).n(DIGITS) ** exponent
    return base**exponent


def _bits(node: sp.Basic) -> int:
    return max((max(abs(r.p), r.q).bit_length() for r in node.atoms(sp.Rational)), default=0)


def _refuse_long(exponent: sp.Expr, base: sp.Expr) -> None:
    if abs(exponent) * (_bits(base) - 1) > MAX_BITS:
        raise beyond(f"the power {exponent.n(3)} is too large to work with")


def _refuse_astronomical(argument: sp.Expr) -> None:
    value = abs(argument.n(3)) if argument.args and argument.is_number else sp.S.Zero
    if value.is_Float and value > 2**MAX_BITS:
        raise beyond("it changes where it is too large to work with")
