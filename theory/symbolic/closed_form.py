"""Candidate closed forms of a prox, for display. The caller keeps those that match its numbers."""

import math
from collections.abc import Iterator

import sympy as sp

from theory.symbolic.effort import factored, factors_well, power, size
from theory.symbolic.language import LAM, H, X
from theory.symbolic.layout import Knot, Piece

_T = sp.Dummy("t", positive=True)


def minimisers(part: Knot | Piece) -> Iterator[sp.Expr]:
    """Solutions x of  x + lam J'(x) = h:  by radicals up to cubics, or by Lambert's W."""
    if isinstance(part, Knot):
        yield part.x
        return
    equation = X + LAM * part.slope.expression - H
    if part.intercept is not None:
        yield factored((H - LAM * part.intercept) / (1 + LAM * part.lo.curvature))
    elif len(functions := {f for f in equation.atoms(sp.Function) if f.has(X)}) == 1:
        yield from _by_lambert(equation, *functions)
    elif not functions:
        for x in _substitutions(equation):
            if _is_short(in_t := equation.subs(X, x)):
                numerator = sp.together(in_t).as_numer_denom()[0]
                if numerator.is_polynomial(_T) and not numerator.has(sp.I):
                    yield from (x.subs(_T, root) for root in _roots(sp.Poly(numerator, _T)))


def _is_short(expression: sp.Expr) -> bool:
    """Short enough to be solved or factored at once, and for the answer to be worth reading."""
    return size(expression) < 400 and factors_well(expression)


def _by_lambert(equation: sp.Expr, f: sp.Function) -> Iterator[sp.Expr]:
    """The roots of a u + b f(u) + c, where f is exp or log and u is linear in x."""
    u, linear = f.args[0], equation.subs(f, _T)
    if not isinstance(f, sp.exp | sp.log) or not _is_short(linear):
        return
    rate, a, b = u.diff(X), linear.diff(X), linear.diff(_T)
    if not any(coefficient.has(X, _T) for coefficient in (rate, a, b)):
        a, start = a / rate, u.subs(X, 0)
        c = linear.subs({X: 0, _T: 0}) - a * start
        for branch in (0, -1):
            if isinstance(f, sp.exp):
                root = -c / a - sp.LambertW(b / a * sp.exp(sp.expand_mul(-c / a)), branch)
            else:
                root = b / a * sp.LambertW(a / b * sp.exp(sp.expand_mul(-c / b)), branch)
            yield (root - start) / rate


def _substitutions(equation: sp.Expr) -> list[sp.Expr]:
    """x in terms of t, so that fractional powers of x or -x become whole powers of t."""
    order = math.lcm(*(p.exp.q for p in equation.atoms(sp.Pow) if p.has(X) and p.exp.is_Rational))
    return [] if order > 3 else [_T] if order == 1 else [_T**order, -(_T**order)]


def _roots(polynomial: sp.Poly) -> list[sp.Expr]:
    match polynomial.all_coeffs():
        case [b, c]:
            return [-c / b]
        case [a, b, c]:
            root = sp.sqrt(factored(b**2 - 4 * a * c))
            return [sp.together((-b + sign * root) / (2 * a)) for sign in (1, -1)]
        case [a, b, c, d]:
            # Viete's forms of the roots of s^3 + p s + q, which stay real where Cardano's do not.
            p = factored((3 * a * c - b**2) / (3 * a**2))
            q = factored((2 * b**3 - 9 * a * b * c + 27 * a**2 * d) / (27 * a**3))
            up, down = sp.sqrt(p / 3), sp.sqrt(-p / 3)
            angle = sp.acos(-q / (2 * down**3)) / 3
            roots = [-2 * up * sp.sinh(sp.asinh(q / (2 * up**3)) / 3)]
            roots += [2 * down * sp.cos(angle - 2 * sp.pi * k / 3) for k in range(3)]
            return [root - factored(b / (3 * a)) for root in roots]
    return []


def switches(left: Knot | Piece, right: Knot | Piece) -> Iterator[sp.Expr]:
    """Values of h at which the minimisers on two parts of J have the same objective."""
    yield sp.S.Zero
    curved = [p for p in (left, right) if isinstance(p, Piece) and p.intercept is None]
    knots = [p for p in (left, right) if isinstance(p, Knot)]
    if not curved:
        tie = sp.together(_least_objective(left) - _least_objective(right)).as_numer_denom()[0]
        if factors_well(tie):
            yield from (factored(h) for h in _roots(sp.Poly(sp.expand(tie), H)))
    elif knots and _is_short(curved[0].value.expression):
        yield from _switches_of_a_power(knots[0], curved[0])


def _least_objective(part: Knot | Piece) -> sp.Expr:
    x = next(minimisers(part))
    value = part.value if isinstance(part, Knot) else part.value.expression.subs(X, x)
    return (x - H) ** 2 / (2 * LAM) + value


def _switches_of_a_power(knot: Knot, piece: Piece) -> Iterator[sp.Expr]:
    """From a knot to a distance t along c t^p, the tie is at t^(2 - p) = 2 lam c (1 - p)."""
    for side in (1, -1):
        rise = piece.value.expression.subs(X, knot.x + side * _T) - knot.value
        c, p = rise.as_coeff_exponent(_T)
        if p not in (0, 1, 2) and not c.has(_T):
            t = power(2 * LAM * c * (1 - p), 1 / (2 - p))
            yield knot.x + side * t * (2 - p) / (2 - 2 * p)
