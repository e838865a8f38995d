import math
import pickle

import mpmath
import numpy as np
import pytest
from brute_force import is_global_minimiser
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference_rows import rows

import theory as th
from benchmarks._formulas import FROM_PAPERS
from theory.symbolic.language import PENALTY

REFERENCE = rows("prox")


@pytest.mark.parametrize("name", sorted({row["name"] for row in REFERENCE}))
def test_reference_values(name):
    cases = [row for row in REFERENCE if row["name"] == name]
    J = th.Penalty(cases[0]["expression"])
    for row in cases:
        h, lam = float(row["h"]), float(row["lam"])
        for f, column in (J.prox, "prox"), (J.slope, "slope"):
            assert f(h, lam) == pytest.approx(float(row[column]), rel=1e-13, abs=1e-13)
            with mpmath.workdps(40):
                assert abs(f(h, lam, digits=30) - mpmath.mpf(row[column])) < 1e-22


@pytest.mark.parametrize(
    ("name", "lam", "h", "expected"),
    [
        ("scad", 4, 4.5, 4.5),
        ("mcp", 4, 3.8, 3.8),
        ("scad", 2.7, 3, 0.3),
        ("mcp", 3, 2.9, 0),
        ("scad", 1, np.array([3]), 44 / 17),
    ],
)
def test_large_and_critical_steps(name, lam, h, expected):
    assert_allclose(th.Penalty(name).prox(h, lam), expected, atol=1e-14)


@pytest.mark.parametrize("name", PENALTY.named)
def test_nan_stays_nan_and_a_penalty_survives_pickling(name):
    J, h = th.Penalty(name), np.array([np.nan, -2.0, 0.3])
    assert np.isnan(J.prox(h, 0.7)).tolist() == [True, False, False]
    assert np.isnan(J.slope(h, 0.7)).tolist() == [True, False, False]
    assert math.isnan(J.prox(math.nan, 0.7))
    assert_allclose(pickle.loads(pickle.dumps(J)).prox(h, 0.7), J.prox(h, 0.7), rtol=0)


ATOMS = [
    *("abs(@)", "@**2", "@**4", "abs(@)**1.5", "abs(@)**0.5", "abs(@)**0.3", "max(@, 0)"),
    *("log(1 + abs(@))", "log(1 + @**2)", "log(cosh(@))", "min(abs(@), 1)", "min(@**2, 2)"),
    *("(0 if @ == 0 else 1)", "(0 if @ >= 0 else inf)", "(1 - exp(-abs(@)))", "sqrt(1 + @**2)"),
    *("abs(@**2 - 1)", "log(abs(@) + 1.2*sqrt(lam))", "atan(abs(@))", "(1 if @ > 0 else 0)"),
]
TERMS = st.builds(
    lambda weight, atom, inner: f"{weight}*" + atom.replace("@", inner),
    st.sampled_from([0.25, 1, 3]),
    st.sampled_from(ATOMS),
    st.sampled_from(["x", "x", "(x - 1)", "(2*x + 1)"]),
)
SIGNED_SCALES = st.builds(lambda s, k: s * 10**k, st.sampled_from([-1, 1]), st.floats(-12, 12))


@settings(max_examples=80)
@given(
    st.lists(TERMS, min_size=1, max_size=2).map(" + ".join),
    st.floats(-2, 2).map(lambda k: 10**k),
    st.tuples(SIGNED_SCALES, st.floats(-6, 6).map(lambda h: round(h, 3) + 1e-4)),
)
@example("exp(x**2)", 0.3, (1e12, -1e-12))
@example("1 - exp(-x**2)", 2.0, (1.7, 1e9))
@example("-log(exp(-(x - 1)**2) + exp(-(x + 1)**2))", 1.0, (1.0, -40.0))
@example("log(1 + exp(x)) - x/2", 2.0, (0.3, -900.0))
@example("x*log(x)", 2.0, (-30.0, 1e12))
def test_generated_formulas_against_brute_force(formula, lam, points):
    for h, x in zip(points, th.Penalty(formula).prox(points, lam), strict=True):
        assert is_global_minimiser(formula, x, h, lam)


@pytest.mark.parametrize(
    "formula",
    [
        "abs(sin(x)) + indicator(abs(x) <= 10)",
        "sqrt(log(1 + exp(x)))",
        "abs(cos(x)) - log(25 - x**2)",
        "abs(x)**0.6666666666666666 + indicator(abs(x) <= 12)",
        *(FROM_PAPERS[name] for name in ("spike and slab", "three Gaussians", "probit", "Tukey")),
        *(FROM_PAPERS[name] for name in ("smoothed lp", "binary entropy", "quantiser", "arctan")),
    ],
)
def test_formulas_from_papers_against_brute_force(formula):
    J = th.Penalty(formula)
    for h, lam in (0.07, 0.01), (-2.3, 0.8), (14.0, 3.0):
        x = J.prox(h, lam, digits=40)  # a float would miss a kink at pi/2 by enough to lose
        assert is_global_minimiser(formula, x, h, lam)
        assert J.prox(h, lam) == pytest.approx(float(x), rel=1e-12)


@pytest.mark.parametrize(
    ("formula", "mirrored"),
    [
        ("-log(erfc(-x))", "-log(erfc(x))"),
        ("-log(1 + erf(x))", "-log(erfc(x))"),
        ("-log(1 + tanh(x))", "log(1 + exp(2*x))"),
    ],
)
def test_the_logarithm_of_a_tail_does_not_cancel(formula, mirrored):
    for h in -1e6, -100.0, -2.3, 14.0:
        assert is_global_minimiser(mirrored, -th.Penalty(formula).prox(h, 0.8), -h, 0.8)


def test_brute_force_rejects_a_local_or_inexact_minimiser():
    x = th.Penalty("abs(x)**0.5").prox(3.0, 1.0)
    assert is_global_minimiser("abs(x)**0.5", x, 3.0, 1.0)
    assert not is_global_minimiser("abs(x)**0.5", 0.0, 3.0, 1.0)
    assert not is_global_minimiser("abs(x)**0.5", x + 1e-8, 3.0, 1.0)


@given(st.sampled_from(sorted(PENALTY.named)), st.floats(0.01, 8))
def test_prox_increases_with_the_stated_slope_and_jumps(name, lam):
    J, h = th.Penalty(name), np.linspace(-9, 9, 20_001)
    x, slope = J.prox(h, lam), J.slope(h, lam)
    assert (np.diff(x) >= 0).all()
    smooth = slope[1:] + slope[:-1] < 40  # a trapezium cannot follow the steepest stretches
    rise = np.diff(x)
    for jump in J.jumps(lam):
        rise[(h[:-1] < jump.h) & (jump.h <= h[1:])] -= jump.size
    misses = np.abs(rise - np.diff(h) * (slope[1:] + slope[:-1]) / 2)[smooth]
    assert np.median(misses) < 1e-9 and np.sum(misses > 1e-2) <= 2


@pytest.mark.parametrize("name", ["l1", "huber", "scad", "lp", "l0", "log_sum", "xlogx"])
def test_a_lam_for_each_entry_gives_the_same(name):
    rng = np.random.default_rng(0)
    J, h, lam = th.Penalty(name), 3 * rng.standard_normal(100), rng.uniform(0.05, 5, 100)
    for f in J.prox, J.slope:
        assert_allclose(f(h, lam), list(map(f, h, lam)), rtol=1e-10, atol=1e-14)


def test_moreau_identity_links_l1_and_the_box():
    h = np.linspace(-5, 5, 41)
    assert_allclose(th.Penalty("l1").prox(h, 2) + 2 * th.Penalty("box").prox(h / 2, 0.5), h)


def test_convexity_domain_and_the_onset_of_jumps():
    assert [th.Penalty(n).convex for n in ("l1", "huber", "xlogx", "l0", "scad")] == [1, 1, 1, 0, 0]
    assert th.Penalty("-log(x)").domain == (0, math.inf)
    assert th.Penalty("scad").derivation().jump_lam == pytest.approx(2.7)
    assert th.Penalty("log(abs(x) + eps)", eps=0.5).derivation().jump_lam == pytest.approx(0.25)
    assert th.Penalty("log(abs(x) + 1.2*sqrt(lam))").derivation().jump_lam == math.inf


def test_a_lam_without_a_prox_is_refused():
    J = th.Penalty("-x**2/4")
    assert J.prox(1.0, 1.0) == pytest.approx(2)
    with pytest.raises(th.InputError, match="lam must be below 2"):
        J.prox(1.0, 2.0)
    with pytest.raises(th.InputError, match="lam must be positive"):
        J.prox(1.0, 0)


def test_derivation_gives_closed_forms_or_the_equation():
    assert "eta = h - lam" in th.Penalty("abs(x)").derivation().summary()
    assert "sqrt(2)*sqrt(lam)" in th.Penalty("l0").derivation().summary()
    assert "LambertW" in th.Penalty("xlogx").derivation().summary()
    assert "LambertW" in th.Penalty("exp(2*x + 1)").derivation().summary()
    assert "eta solves" in th.Penalty("log_cosh").derivation().summary()
    assert r"\begin{cases}" in th.Penalty("scad")._repr_latex_()
