import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, xlogy

import theory as th
from theory.cli.prox import prox
from theory.terms.loss import as_loss

inf = np.inf
REAL = [-2.5, -1, -0.3, 0, 0.2, 1, 1.7, 4]
SIGNS = [1, -1, -1, 1, 1, -1, 1, -1]
COUNTS = [0, 1, 2, 0, 7, 3, 0.5, 12]
SHARES = [0, 1, 1, 0, 0.3, 0.5, 0.9, 0.01]
POSITIVE = [0.1, 1, 2, 0.4, 7, 3, 0.5, 5]


def huber(r, delta):
    return np.where(abs(r) <= delta, r**2 / 2, delta * abs(r) - delta**2 / 2)


def softplus(z):
    return np.logaddexp(0, z)


# formula: responses, whether it is convex at all of them, and the same in NumPy
CASES = {
    "square": (REAL, True, lambda y, z: (y - z) ** 2 / 2),
    "absolute": (REAL, True, lambda y, z: abs(y - z)),
    "huber": (REAL, True, lambda y, z: huber(y - z, 1)),
    "quantile": (REAL, True, lambda y, z: abs(y - z) / 2),
    "tukey": (
        REAL,
        False,
        lambda y, z: 4.685**2 / 6 * (1 - np.maximum(1 - ((y - z) / 4.685) ** 2, 0) ** 3),
    ),
    "cauchy": (REAL, False, lambda y, z: np.log1p((y - z) ** 2) / 2),
    "logistic": (SIGNS, True, lambda y, z: softplus(-y * z)),
    "hinge": (SIGNS, True, lambda y, z: np.maximum(1 - y * z, 0)),
    "squared_hinge": (SIGNS, True, lambda y, z: np.maximum(1 - y * z, 0) ** 2),
    "exponential": (SIGNS, True, lambda y, z: np.exp(-y * z)),
    "poisson": (COUNTS, True, lambda y, z: np.exp(z) - y * z),
    "3*(z^2 - 2*y*z + y^2)/2": (REAL, True, lambda y, z: 1.5 * (y - z) ** 2),
    "(y - z)^2/y^2": (POSITIVE, True, lambda y, z: (1 - z / y) ** 2),
    "y*exp(-z) + z": (POSITIVE, True, lambda y, z: y * np.exp(-z) + z),
    "y/z + log(z)": (POSITIVE, False, lambda y, z: np.where(z > 0, y / z + np.log(z), inf)),
    "max(1 - y*z, 0)": (REAL, True, lambda y, z: np.maximum(1 - y * z, 0)),
    "log(1 + exp(z)) - y*z": (SHARES, True, lambda y, z: softplus(z) - y * z),
    "(y - abs(z))**2": (REAL, False, lambda y, z: (y - abs(z)) ** 2),
    "(y - z**2)**2": (REAL, False, lambda y, z: (y - z**2) ** 2),
    "(y - max(z, 0))**2": (REAL, False, lambda y, z: (y - np.maximum(z, 0)) ** 2),
    "(y - exp(z))**2": (REAL, False, lambda y, z: (y - np.exp(z)) ** 2),
    "(y - 1/(1 + exp(-z)))**2": (SHARES, False, lambda y, z: (y - expit(z)) ** 2),
    "y*log(1 + exp(-z)) + (1 - y)*log(1 + exp(z))": (
        SHARES,
        True,
        lambda y, z: softplus(z) - y * z,
    ),
    "y*exp(-z/2) + exp(z/2)": (COUNTS, True, lambda y, z: y * np.exp(-z / 2) + np.exp(z / 2)),
    "z - y*log(z)": (COUNTS, True, lambda y, z: np.where(z >= 0, z - xlogy(y, z), inf)),
    "-y*log(z) - (1 - y)*log(1 - z)": (
        SHARES,
        True,
        lambda y, z: np.where(abs(z - 0.5) <= 0.5, -xlogy(y, z) - xlogy(1 - y, 1 - z), inf),
    ),
    "(y - z)^2/2 if abs(y - z) <= 1 + abs(y) else (1 + abs(y))*(abs(y - z) - (1 + abs(y))/2)": (
        REAL,
        True,
        lambda y, z: huber(y - z, 1 + abs(y)),
    ),
}
GRID = np.arange(-30_000, 30_001)[:, None] / 1000


@pytest.mark.parametrize("formula", CASES)
@np.errstate(all="ignore")
def test_against_brute_force(formula):
    y, convex, f = CASES[formula]
    y, rng = np.array(y, dtype=float), np.random.default_rng(0)
    term, values = th.Loss(formula).on(y), f(y, GRID)
    assert term.convex == convex
    for lam in 0.05, 3.0, 10 ** rng.uniform(-2, 2, 8), 10 ** rng.uniform(-2, 2, 8):
        h = 3 * rng.standard_normal(8)
        z, slope = term.prox_and_slope(h, lam)
        least = ((GRID - h) ** 2 / (2 * lam) + values).min(axis=0)
        assert ((z - h) ** 2 / (2 * lam) + f(y, z) <= least + 1e-12).all()
        assert_allclose(term(z), f(y, z), rtol=1e-12, atol=1e-13)
        left, right = term.subgradient(z)
        assert ((left - 1e-9 <= (h - z) / lam) & ((h - z) / lam <= right + 1e-9)).all()
        rise = term.prox(h + 1e-6, lam) - term.prox(h - 1e-6, lam)
        assert_allclose(slope, rise / 2e-6, rtol=1e-5, atol=1e-8)
    some = np.array([0, 1, 6])
    with mpmath.workdps(45):
        part, precise = term.take(some), np.array([*map(mpmath.mpf, h[some])])
        fine = part.prox(precise, lam[some], 30)
        left, right = part.subgradient(fine, 30)
        assert_allclose(fine.astype(float), z[some], rtol=1e-12, atol=1e-14)
        assert_allclose(part(fine, 30).astype(float), term(z)[some], rtol=1e-11, atol=1e-13)
        assert (left <= right).all()
    near = values <= values.min(axis=0) + 1e-6
    for end, outermost in zip(term.minimisers, (np.min, np.max), strict=True):
        assert (
            f(y, np.where(np.isfinite(end), end, np.sign(end) * 30)) <= values.min(0) + 1e-9
        ).all()
        rough = np.array([outermost(GRID[column]) for column in near.T])
        assert (np.abs(rough - end) < 0.3)[np.isfinite(end)].all()
    batch = th.Loss(formula).on(np.column_stack([y, y[::-1]]))
    both = batch.prox(np.column_stack([h, h[::-1]]), np.array([0.5, 2]))
    assert_allclose(both.T, [term.prox(h, 0.5), term.prox(h, 2.0)[::-1]], rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    ("formula", "y", "lo", "hi"),
    [
        ("logistic", [1, -1], [inf, -inf], [inf, -inf]),
        ("poisson", [0, 1, 3], [-inf, 0, np.log(3)], [-inf, 0, np.log(3)]),
        ("hinge", [1, -1], [1, -inf], [inf, -1]),
        ("log(1 + exp(z)) - y*z", [0, 0.5, 1], [-inf, 0, inf], [-inf, 0, inf]),
        ("1/(1 + exp(y*z))", [1, -1], [inf, -inf], [inf, -inf]),
        ("(y - z**2)**2", [2, -3], [-(2**0.5), 0], [2**0.5, 0]),
        ("(y - exp(z))**2", [2, 0, -3], [np.log(2), -inf, -inf], [np.log(2), -inf, -inf]),
        ("(y - max(z, 0))**2", [2, -3], [2, -inf], [2, 0]),
        ("z - y*log(z)", [0, 2.5], [0, 2.5], [0, 2.5]),
    ],
)
def test_minimisers(formula, y, lo, hi):
    assert_allclose(th.Loss(formula).on(np.array(y, dtype=float)).minimisers, [lo, hi], rtol=1e-14)


def test_level_tails_are_exactly_level():
    low, high = th.Loss("0.3*log(1 + exp(z)) - 0.1*y*z").on(np.array([0.0, 3])).tail_slopes
    assert low[0] == 0 == high[1] and low[1] < 0 < high[0]


@pytest.mark.parametrize(
    "formula", ["logistic", "exponential", "log(cosh(y - z))", "abs(y - z)**1.5", "(y - z)**4"]
)
def test_every_scale_of_lam(formula):
    lam, h = 10.0 ** np.arange(-250, 251, 25), np.resize([-1e3, -2.0, 0.3, 40.0], 21)
    term = th.Loss(formula).on(np.resize([1.0, -1, -1], 21))
    with mpmath.workdps(45):
        truth = term.prox(np.array([*map(mpmath.mpf, h)]), lam, 30).astype(float)
    assert_allclose(term.prox(h, lam), truth, rtol=1e-13)


def test_overflow_is_infinite_and_large_margins_are_exact():
    y, z = np.ones(2), np.array([-1e3, 1e3])
    assert th.Loss("exponential").on(y)(z).tolist() == [inf, 0]
    term = th.Loss("logistic").on(y)
    assert_array_equal(
        [term(z), term.subgradient(z)[0], term.curvature(z)], [[1e3, 0], [-1, 0], [0, 0]]
    )


def test_a_far_outlier_does_not_swamp_its_fit():
    term = th.Loss("huber").on(np.array([1e20, -1e13, 0.5]))
    assert_allclose(term.prox(np.full(3, 0.3), 1.0), [1.3, -0.7, 0.4], rtol=1e-15)


@pytest.mark.parametrize("formula", ["poisson", "(y - exp(z))**2"])
def test_a_term_survives_pickling(formula):
    term, h = th.Loss(formula).on(np.array([0.0, 2.5])), np.array([1.0, -1.0])
    assert_array_equal(term.prox(h, 0.7), pickle.loads(pickle.dumps(term)).prox(h, 0.7))


def test_convexity_is_that_of_the_responses_given():
    loss = th.Loss("z**4 + (2 - y)*z**2 + exp(z)")  # the least of 12 z^2 + exp(z) is 0.98
    assert loss.on(np.array([-3, 0.5, 2.48])).convex
    assert not loss.on(np.array([-3, 0.5, 2.495])).convex and not loss.convex
    assert th.Loss("poisson").convex and not th.Loss("tukey").convex


@pytest.mark.parametrize(
    ("formula", "y", "fault"),
    [
        ("poisson", [1, 0, -1], "unbounded"),
        ("z - y*log(z)", [1, 0, -2], "unbounded"),
        ("y*exp(-z) + z", [1, 2, 0], "unbounded"),
        ("log(1 + exp(z)) - y*z", [0, 1, -1], "unbounded"),
        ("(y - 3)*log(1 + z^2) + exp(-z^2)", [4, 5, 2], "unbounded"),
        ("(log(y) - z)^2", [1, 2, -2], "for no z"),
        ("abs(sqrt(y) - z)", [1, 2, -2], "for no z"),
        ("(sqrt(y) - sqrt(z))^2", [1, 0, -1], "for no z"),
        ("(y - z)^2/y^2", [1, 2, 0], "for no z"),
    ],
)
def test_an_impossible_response_is_refused_by_its_row(formula, y, fault):
    with pytest.raises(th.InputError, match=f"row 2 .*{fault}"):
        th.Loss(formula).responses(y, 3)


@pytest.mark.parametrize("formula", ["abs(x)", "y**2", "-(y - z)**4", "lam*(y - z)**2", "hubber"])
def test_a_bad_formula_is_refused(formula):
    with pytest.raises(th.InputError):
        th.Loss(formula)


@pytest.mark.parametrize("labels", [["b", "a", "b"], [True, False, True], [1, 0, 1], [7.5, 2, 7.5]])
@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.Categorical])
def test_two_labels_are_recoded(labels, kind):
    y, classes = th.Loss("hinge").responses(kind(labels), 3)
    assert y.tolist() == [1, -1, 1] and classes.tolist() == [labels[1], labels[0]]


@pytest.mark.parametrize(
    "y",
    [
        *([0, 0, 0], [0, 1, 2], [0, 1], ["a", None, "b"], [0, np.nan, 0], ["a", 1, 1]),
        pd.Series(["a", pd.NA, "a"], dtype="string"),
        np.ma.array([0, 1, 1], mask=[0, 0, 1]),
    ],
)
def test_bad_labels_are_refused(y):
    with pytest.raises(th.InputError):
        th.Loss("logistic").responses(y, 3)


def test_a_typed_formula_never_recodes():
    assert th.Loss("logistic").responses([1, 1], 2)[1] is None
    with pytest.warns(UserWarning, match="2 of the 3 rows are ignored"):
        y, classes = th.Loss("log(1 + exp(-y*z))").responses([0, 1, 0], 3)
    assert y.tolist() == [0, 1, 0] and classes is None


def test_identity():
    assert as_loss(None).is_square and th.Loss("z^2/2 - y*z + y^2/2").is_square
    assert not th.Loss("(y - z)^2").is_square
    assert th.Loss("logistic") != th.Loss("log(1 + exp(-y*z))")
    for loss in th.Loss("logistic"), th.Loss("quantile", q=0.3):
        assert {pickle.loads(pickle.dumps(loss)), th.Loss(loss), loss} == {loss}


@pytest.mark.parametrize("formula", ["huber", "hinge", "poisson", "logistic", "z - y*log(z)"])
def test_the_derivation_states_the_prox_for_every_y(formula):
    loss, checked = th.Loss(formula), 0
    (regime,), ranged = (found := loss.derivation()).regimes, found.notation.h
    for y, h in (2.0, -3.0), (2.0, 0.8), (0.4, 1.1), (0.4, 5.0):
        z, slope = loss.on(np.array([y])).prox_and_slope(np.array([h]), 0.7)
        values = {"y": y, "h": h, "lam": 0.7, "eta": z[0]}

        def at(e, values=values):
            return float(e.subs({s: values[s.name] for s in sp.sympify(e).free_symbols}))

        for case in regime.cases:
            if at(case.lo) < at(ranged) < at(case.hi):
                stated = (at(case.equation), h) if case.prox is None else (at(case.prox), z[0])
                assert_allclose([stated[0], at(case.slope)], [stated[1], slope[0]], rtol=1e-10)
                checked += 1
    assert checked == 4


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["huber"], "J(x) ="),
        (["--loss", "huber", "--set", "delta=2"], "breakpoints: y - 2, y + 2"),
        (["(y - abs(z))^2", "--set", "y=2"], "eta = (h + 4*lam)/(2*lam + 1)"),
        (["z*abs(x)", "--set", "z=2"], "eta = h - 2*lam"),
        (["abs(y - z)", "--json"], '"h_of": ["h - y"'),
    ],
)
def test_the_command_tells_a_loss_from_a_penalty(arguments, line):
    assert line in CliRunner().invoke(prox, arguments).output
