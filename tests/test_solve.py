import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from regressions import FORMS, KINDS, generated, planted
from scipy import fft, sparse
from scipy.optimize import nnls
from scipy.sparse.linalg import LinearOperator
from sklearn.datasets import load_diabetes
from sklearn.linear_model import lars_path

import theory as th

pytestmark = pytest.mark.filterwarnings("error:solve did not reach")

L1 = th.Penalty("abs(x)")
CONVEX = "l1 elastic_net nonneg_l1 box huber hinge max(2*x,-x) abs(x)**1.5 log_cosh x*log(x)"


def lasso_violation(A, y, x, gamma):
    g = A.T @ (y - A @ x) / gamma
    return np.where(x == 0, np.abs(g) - 1, np.abs(g - np.sign(x))).max()


@pytest.mark.parametrize("s", 10.0 ** np.arange(-6, 7, 2))
def test_units(s):
    assert th.solve(s * np.eye(2), [3 * s, s / 2], L1, s**2).x.tolist() == [pytest.approx(2), 0]


@pytest.mark.parametrize("gamma", [2e-8, 1e-15, 1e-30])
def test_tiny_gamma(gamma):
    x = th.solve([[1, 0, 1], [0, 1, 1]], [1, 1], L1, gamma).x
    assert x.tolist() == [0, 0, pytest.approx(1 - gamma / 2, abs=1e-12)]


def test_zero_is_stationary_but_not_the_answer():
    assert th.solve([[1]], [3], "sqrt(abs(x))", 1).x == pytest.approx([2.6955], abs=5e-5)


@pytest.mark.parametrize(
    ("A", "y", "formula", "gamma", "message"),
    [
        ([[1], [1]], [1, 2], "l1", 0, "Ax = y has no solution"),
        ([[1], [1]], [1, 2], "scad", 0, "Ax = y has no solution"),
        ([[1, 1]], [-1], "nonneg", 0, r"no solution with every entry in \[0, inf\]"),
        ([[1, 2]], [1], "x", 1, "no minimiser"),
        ([[1, 2]], [1], "-x**2", 1, "no minimiser"),
        ([[1]], [1], "lam*abs(x)", 1, "give a value for lam"),
    ],
)
def test_a_problem_without_an_answer_says_so(A, y, formula, gamma, message):
    with pytest.raises(th.InputError, match=message):
        th.solve(A, y, formula, gamma)


def test_an_uncertified_answer_warns():
    with pytest.warns(RuntimeWarning, match="did not reach"):
        assert not th.solve(*planted(5, 8)[:2], "x**4", 0.1, tol=1e-300).certificate.optimal


def test_200_generated_problems():
    penalties, certified = [th.Penalty(formula) for formula in CONVEX.split()], 0
    for seed in range(200):
        _, A, y, gamma = generated(seed)
        J, form = penalties[seed % 10], FORMS[seed // 10 % 5]
        found = th.solve(form(A), y, J, gamma)
        certified += found.certificate.optimal and th.certify(A, y, found.x, J, gamma).optimal
    assert certified == 200


@given(st.integers(1000, 10**6))
def test_the_lasso_conditions_hold_with_exact_zeros(seed):
    _, A, y, gamma = generated(seed)
    gamma = gamma or 0.01 * np.abs(A.T @ y).max() or 1
    assert lasso_violation(A, y, th.solve(A, y, L1, gamma).x, gamma) < 1e-8


@pytest.mark.parametrize("gamma", [0.02, 0.002])
def test_amp_is_the_route_on_its_own_ensemble_in_any_units(gamma):
    A, y, _ = planted(500, 1000)
    A, y, gamma = 30 * A, 30 * y, 900 * gamma
    found = th.solve(A, y, L1, gamma)
    assert found.route.startswith("AMP")
    assert lasso_violation(A, y, found.x, gamma) < 1e-8


@pytest.mark.parametrize(
    ("kind", "cause"), [("mean", "non-zero mean"), ("correlated", "correlated")]
)
def test_wrong_ensemble(kind, cause):
    A, _, signal = planted(100, 200)
    A = KINDS[kind](A, None)
    run = th.run(th.AMP(L1, 0.02), A, A @ signal)
    assert run.status == "diverged"
    assert cause in run.message
    assert lasso_violation(A, A @ signal, th.solve(A, A @ signal, L1, 0.02).x, 0.02) < 1e-8


@pytest.mark.parametrize("decades", [0, 4, 8])
def test_recombining_the_equations_leaves_basis_pursuit_alone(decades):
    A, y, _ = planted(30, 60, 0.4, 0)
    U, V = (np.linalg.qr(planted(30, 30, seed=seed)[0])[0] for seed in (1, 2))
    mix = U * np.logspace(0, -decades, 30) @ V
    x = th.solve(mix @ A, mix @ y, L1).x
    assert x == pytest.approx(th.solve(A, y, L1).x, abs=1e-6)
    assert th.certify(mix @ A, mix @ y, x, L1).optimal


@pytest.mark.parametrize(("s", "t"), [(1e9, 1e40), (1e-9, 1e-40), (1e30, 1)])
@pytest.mark.parametrize("kind", ["gaussian", "correlated"])
def test_units_beyond_single_precision(kind, s, t):
    A, y, _ = planted(100, 300)
    A = KINDS[kind](A, None)
    assert th.solve(s * A, t * y, L1, 0.02 * s * t).x * s / t == pytest.approx(
        th.solve(A, y, L1, 0.02).x
    )


def test_an_operator_too_large_to_write_out():
    rng, size = np.random.default_rng(0), 4000
    kept, signal = rng.random(size) < 0.3, rng.standard_normal(size) * (rng.random(size) < 0.03)

    def transposed(z):
        spectrum = np.zeros(size)
        spectrum[kept] = z.ravel()
        return fft.idct(spectrum, norm="ortho")

    A = LinearOperator(
        (kept.sum(), size), lambda x: fft.dct(x.ravel(), norm="ortho")[kept], transposed
    )
    y = A @ signal
    assert th.solve(A, y, L1).x == pytest.approx(signal, abs=1e-9)
    assert lasso_violation(A, y, th.solve(A, y, L1, 0.01).x, 0.01) < 1e-8


def test_a_large_sparse_matrix():
    rng = np.random.default_rng(0)
    A = sparse.csr_array(rng.standard_normal((600, 1500)) * (rng.random((600, 1500)) < 0.01))
    y = rng.standard_normal(600)
    assert lasso_violation(A, y, th.solve(A, y, L1, 0.5).x, 0.5) < 1e-8


def test_non_negative_least_squares():
    A, y, _ = planted(80, 50, 0.5)
    x, theirs = th.solve(A, y, "nonneg", 1).x, nnls(A, y)[0]
    assert x == pytest.approx(theirs, abs=1e-10)
    assert np.array_equal(x == 0, theirs == 0)


def test_a_level_penalty_does_not_let_x_fly_off():
    _, A, y, gamma = generated(402)
    assert np.abs(th.solve(A, y, "hinge", gamma).x).max() < 1e3


def test_a_box_on_strongly_correlated_columns():
    _, A, y, gamma = generated(1192, largest=800)
    assert th.solve(A, y, "box", gamma).certificate.optimal


@pytest.mark.parametrize("formula", ["scad", "mcp", "lp", "l0", "log_sum", "log(1 + x**2)"])
@pytest.mark.parametrize("kind", ["gaussian", "correlated", "repeated columns"])
def test_no_single_entry_improves_a_nonconvex_answer(formula, kind):
    A, noise, _ = planted(20, 30, density=0)
    A, J = KINDS[kind](A, np.random.default_rng(0)), th.Penalty(formula)
    y = A[:, :4] @ [4, -3, 2, 1] + noise
    found = th.solve(A, y, J, 0.05)
    assert found.certificate.verdict is th.Verdict.STATIONARY
    r, grid = y - A @ found.x, np.arange(-600, 601) / 100
    for column, x in zip(A.T, found.x, strict=True):
        moved = np.square(r - np.outer(grid - x, column)).sum(axis=1) / 0.1 + J(grid)
        assert moved.min() > r @ r / 0.1 + J(x) - 1e-9


def test_descent_ends_with_more_free_entries_than_rows():
    _, A, y, gamma = generated(3004, largest=400)
    assert th.solve(A, y, "mcp", gamma).certificate.stationary


def test_l0_finds_the_best_subset_of_an_easy_problem():
    A, y, _ = planted(20, 8, 0.5, 0.05)

    def cost(subset):
        part = A[:, list(subset)]
        return np.square(y - part @ np.linalg.lstsq(part, y)[0]).sum() / 0.04 + len(subset)

    least = min(cost(s) for size in range(1, 9) for s in itertools.combinations(range(8), size))
    assert th.solve(A, y, "l0", 0.02).certificate.objective == pytest.approx(least)


def test_log_sum_recovers_what_l1_cannot():
    A, y, signal = planted(100, 200, 0.23, 0)
    assert np.abs(th.solve(A, y, L1).x - signal).max() > 0.01
    found = th.solve(A, y, "log(abs(x) + 1.2*sqrt(lam))", lam=0.1)
    assert found.x == pytest.approx(signal, abs=1e-8)


def test_a_start_is_used_and_a_bad_one_does_no_harm():
    A, y, _ = planted(60, 100)
    first = th.solve(A, y, L1, 0.02)
    assert th.solve(A, y, L1, 0.02, start=first).route == "the given start, then Newton (0 steps)"
    assert th.solve(A, y, L1, 0.02, start=np.full(100, 1e6)).x == pytest.approx(first.x)


def test_the_lasso_path_of_the_diabetes_data():
    """The data of Efron, Hastie, Johnstone and Tibshirani, as scikit-learn ships them."""
    A, y = load_diabetes(return_X_y=True)
    alphas, _, coefficients = lars_path(A, y, method="lasso")
    # The path is linear between its corners, and the last corner is plain least squares.
    gammas = len(y) * np.concatenate([alphas[:-1], (alphas[1:] + alphas[:-1]) / 2])
    expected = np.hstack([coefficients[:, :-1], (coefficients[:, 1:] + coefficients[:, :-1]) / 2])
    path = th.solve_path(A, y, L1, gammas)
    assert path.certified.all()
    assert path.x == pytest.approx(expected.T, abs=1e-7)


def test_the_default_path_starts_where_x_leaves_zero():
    A, y, _ = planted(40, 80)
    path = th.solve_path(A, y, "max(2*x, -x)")
    assert path.x.any(axis=1).tolist() == [False] + [True] * 49
    assert path.x[30] == pytest.approx(th.solve(A, y, "max(2*x, -x)", path.gammas[30]).x)
    assert "50 are optimal" in path.summary()
    assert len(path.to_csv().splitlines()) == 51
    assert len(path.plot().lines) == path.x.any(axis=0).sum()


@pytest.mark.parametrize("formula", ["l1", "ridge", "mcp"])
def test_a_path_in_any_order_down_to_zero(formula):
    A, y, _ = planted(15, 30)
    path = th.solve_path(A, y, formula, [0.01, 0, 1, 0.01])
    assert path.certified.all()
    assert [solution.certificate.gamma for solution in path.solutions] == [0.01, 0, 1, 0.01]
    assert A @ path.x[1] == pytest.approx(y)


def test_a_multiplier_that_runs_off_in_amp_is_not_inherited():
    _, A, y, gamma = generated(6129)  # the only x >= 0 has zeros, where J' is infinite
    assert th.solve(np.asfortranarray(A), y, "x*log(x)", gamma).success
