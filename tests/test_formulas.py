import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import theory as th
from theory.symbolic.language import LAM
from theory.symbolic.layout import Piece

x = sp.Symbol("x")


@pytest.mark.parametrize(
    ("typed", "meaning"),
    [
        ("|x|", "Abs(x)"),
        ("Abs(x)", "Abs(x)"),
        ("np.abs(x)", "Abs(x)"),
        ("J(x) = ABS(x)", "Abs(x)"),
        ("L1", "Abs(x)"),
        ("x^2/2", "x**2/2"),
        ("x²", "x**2"),
        ("0.5*x**2", "x**2/2"),
        ("|x − 1|", "Abs(x - 1)"),
        ("√|x|", "sqrt(Abs(x))"),
        (sp.Abs(x) + 0.25 * x**2, "x**2/4 + Abs(x)"),
    ],
)
def test_formulas_as_typed(typed, meaning):
    assert th.Penalty(typed).formula == meaning


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("-abs(x)**3", "prox for no lam"),
        ("1/x", "prox for no lam"),
        ("log(abs(x))", "prox for no lam"),
        ("floor(x)", "unknown function 'floor'"),
        ("x>0", "is a condition"),
        ("2x", "product needs its sign"),
        ("2|x|", "product needs its sign"),
        ("abs(y)", "unknown name 'y'"),
        ("sqrt(-1 - x**2)", "real nowhere"),
        ("sin(x)", "oscillates|limit"),
        ("abs(x", "cannot read"),
        ("", "empty"),
        ("x + " * 600 + "x", "longer than 2000"),
        ("abs(" * 60 + "x" + ")" * 60, "nested more than 40"),
        ("9**9**9**9*x", "too large"),
        ("exp(exp(exp(x)))", "beyond what can be analysed"),
        ("tanh(2*" * 18 + "x" + ")" * 18, "too many nested parts"),
        ("*".join(f"tanh(x - {k})" for k in range(40)), "too many or too long"),
        (f"indicator({' + '.join(f'where(x > {k}, 1, x)' for k in range(25))} > 3)", "many cases"),
        ("exp(1e200*log(3))*x", "too large"),
        ("2**(1e9*x) + abs(x - 1)", "too large"),
        ("exp(exp(1e9*x)) + abs(x - 1)", "too large"),
        ("abs((x + lam + pi + e + sqrt(2))**20 - 1)", "cannot solve"),
        ("abs(sin(x)) + indicator(x >= 0)", "oscillates"),
        ("-log(cosh(x) + sinh(x))", "terms cancel"),
        (3.5, "text or a SymPy expression"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_a_penalty_is_refused_with_the_cause(formula, cause):
    with pytest.raises(th.InputError, match=cause):
        th.Penalty(formula)


def test_nothing_in_a_formula_runs(tmp_path):
    witness = tmp_path / "ran"
    for formula in (f"open({str(witness)!r}, 'w')", '__import__("os")', "x.__class__", "[x][0]"):
        with pytest.raises(th.InputError):
            th.Penalty(formula)
    assert not witness.exists()


def test_parameters_are_checked():
    assert th.Penalty("scad", a=3) != th.Penalty("scad")
    with pytest.raises(th.InputError, match="no parameter called 'b'"):
        th.Penalty("scad", b=3)
    with pytest.raises(th.InputError, match="finite number"):
        th.Penalty("scad", a=np.nan)


def test_a_formula_with_lam_asks_for_its_value():
    J = th.Penalty("log(abs(x) + sqrt(lam))")
    with pytest.raises(th.InputError, match="give a value for lam"):
        J(1.0)
    assert_allclose(J.at(4)(1.0), np.log(3))


oo = sp.oo


@pytest.mark.parametrize(
    ("formula", "at", "limits"),
    [
        ("-log(0.9*exp(-x^2/0.0002) + 0.1*exp(-x^2/2))", oo, (oo, 1)),
        ("-log(exp(-(x - 1)**2) + exp(-(x + 1)**2))", -oo, (-oo, 2)),
        ("-log(1 + erf(x))", -oo, (-oo, 2)),
        ("log(exp(x/3) + exp(x*sqrt(lam)))", oo, (sp.sqrt(LAM), 0)),
        ("x*atan(x/lam)", -oo, (-sp.pi / 2, 0)),
        ("x*log(log(x)) + indicator(x >= 2)", oo, (oo, 0)),
        ("x + x/log(log(x)) + indicator(x >= 3)", oo, (1, 0)),
        ("abs(x)**1.001", oo, (oo, 0)),
        ("x*(1 + 1/x)**x + indicator(x >= 1)", oo, (sp.E, 0)),
        ("abs(x)**0.001", 0, (0, oo, -oo)),
        ("x**x", 0, (1, -oo, oo)),
        ("exp(-1/x**2)", 0, (0, 0, 0)),
        ("x/(1 - exp(-x/lam))", 0, (LAM, sp.S.Half, 1 / (6 * LAM))),
        ("(1 - cos(x))/x**2 + indicator(abs(x) <= 1)", 0, (sp.S.Half, 0, -sp.S.One / 12)),
        ("acos(-x)**2", -1, (0, 2, sp.Rational(2, 3))),
        ("abs(x**30 - 1)", 1, (0, 30, 870)),
        ("abs(x**2 - 2)**0.001", sp.sqrt(2), (0, oo, -oo)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_limits_of_a_formula_and_its_derivatives_are_exact(formula, at, limits):
    """Of J, J' and J'' from the right of a knot, or of J' and J'' at infinity."""
    pieces = [p for p in th.Penalty(formula).shape(1).layout.parts if isinstance(p, Piece)]
    end = pieces[-1].hi if at == oo else next(p.lo for p in pieces if p.lo.x == at)
    assert end[-len(limits) :] == limits


def test_a_steep_cusp_is_seen_at_a_knot_with_no_closed_form():
    J = th.Penalty("abs(x**3 - x - 1)**0.001")
    assert J(J.knots[0]) == 0 and J.subgradient(J.knots[0]) == (-np.inf, np.inf)


def test_a_steep_cusp_is_seen_at_a_knot_that_moves_with_lam():
    J = th.Penalty("abs(x**2 + 2*x + lam - 2)**0.5").at(0.5)
    assert J(J.knots).tolist() == [0, 0] and np.isinf(J.subgradient(J.knots)).all()


def test_which_side_wins_at_infinity_may_depend_on_lam():
    J = th.Penalty("log(exp(x) + exp(lam*x))")
    assert [J.at(lam).tail_slopes for lam in (0.5, 1, 2)] == [(0.5, 1), (1, 1), (1, 2)]
