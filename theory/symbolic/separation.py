"""A formula in y and z, rewritten as one penalty in x."""

from typing import NamedTuple

import sympy as sp
from sympy.core.relational import Relational

from theory.symbolic.effort import expands_well, factored, size
from theory.symbolic.language import X, Y, Z


class Separated(NamedTuple):
    """w J(s z + b) + c z + k, where w, s, b, c and k depend on y and J does not."""

    J: sp.Expr
    w: sp.Expr
    s: sp.Expr
    b: sp.Expr
    c: sp.Expr
    k: sp.Expr


def separated(loss: sp.Expr) -> Separated | None:
    loss = loss.replace(lambda e: isinstance(e, Relational), lambda e: e.func(e.lhs - e.rhs, 0))
    lines = {e: line for e in sp.preorder_traversal(loss) if (line := _line(e))}
    for s, b in sorted(
        dict.fromkeys(lines.values()), key=lambda line: sum(map(size, line)) + (line[1] != 0)
    ):
        s, b = (factored(part / s.as_coeff_Mul()[0]) for part in (s, b))
        in_x = {e: factored(a / s) * X + factored(d - a * b / s) for e, (a, d) in lines.items()}
        weights: dict[sp.Expr, sp.Expr] = {}
        for weight, f in _products(loss.xreplace(in_x)):
            weights[f] = weights.get(f, 0) + weight
        k, c = weights.pop(sp.S.One, sp.S.Zero), weights.pop(X, sp.S.Zero)
        w = factored(next(iter(weights.values()), sp.S.One))
        w /= abs(w.as_coeff_Mul()[0]) or 1
        for signed in w, -w:
            J = sp.Add(*(factored(weight / signed) * f for f, weight in weights.items()))
            if not J.has(Y) and not signed.could_extract_minus_sign():
                return Separated(J, signed, s, b, factored(c * s), factored(k + c * b))
    return None


def _line(e: sp.Basic) -> tuple[sp.Expr, sp.Expr] | None:
    """(s, b), if e is s z + b."""
    if isinstance(e, sp.Expr) and e.has(Z) and e.is_polynomial(Z) and not e.diff(Z).has(Z):
        return (e.diff(Z), e.subs(Z, 0)) if e.diff(Z) != 0 else None
    return None


def _products(e: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    """The terms of a sum, each as a factor without x and one with it."""
    weight, f = e.as_independent(X, as_Add=False)
    if f.is_Add:
        return [(weight * w, g) for term in f.args for w, g in _products(term)]
    return [(weight, f)]


def square_factor(loss: sp.Expr) -> sp.Expr | None:
    """The positive number a, if the loss is a (y - z)^2/2."""
    if not (loss.is_polynomial(Y, Z) and expands_well(loss)):
        return None
    a = sp.expand(loss.diff(Z, 2))
    return a if a.is_number and a > 0 and sp.expand(loss - a * (Y - Z) ** 2 / 2) == 0 else None
