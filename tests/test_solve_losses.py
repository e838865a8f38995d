import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from losses import LOSSES, PENALTIES, by_cvxpy, sample
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn import datasets, linear_model, svm

import theory as th
from theory.matrices import columns

pytestmark = [
    pytest.mark.filterwarnings("error:solve did not reach"),
    pytest.mark.filterwarnings("ignore:Solution may be inaccurate"),
]
DIABETES = datasets.load_diabetes(return_X_y=True, scaled=False)
CANCER = datasets.load_breast_cancer(return_X_y=True)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_convex_problem_matches_cvxpy(loss, penalty, monkeypatch):
    monkeypatch.setattr(columns, "SMALL_OPERATOR", 0)  # so that neither is written out
    monkeypatch.setattr(columns, "SMALL_SPARSE", 0)
    (A, y, w), J, L = sample(loss, 120, 6, fill=0.24), th.Penalty(penalty), th.Loss(loss)
    for intercept, weights in itertools.product((False, True), (None, w)):
        least, x, b = by_cvxpy(A, y, penalty, 0.7, loss, intercept, weights)
        stated = {"loss": L, "weights": weights}
        for form in np.asarray, sparse.csr_array, aslinearoperator:
            fit = th.solve(form(A), y, J, 0.7, intercept=intercept, **stated)
            assert fit.certificate.optimal
            assert fit.certificate.objective == pytest.approx(least, rel=1e-7)
        assert th.certify(A, y, fit.x, J, 0.7, intercept=fit.intercept, **stated).optimal
        # An interior-point answer to a curved problem has about half the digits of its objective.
        assert th.certify(A, y, x, J, 0.7, 1e-4, intercept=b, **stated).optimal
        wrong = x + 0.01 * np.cos(np.arange(len(x)))
        found = th.certify(A, y, wrong, J, 0.7, 1e-4, intercept=b, **stated)
        assert not found.optimal


@given(st.integers(0, 999), st.sampled_from(list(LOSSES)), st.sampled_from(["l1", "ridge", "0"]))
def test_the_gap_bounds_the_excess(seed, loss, penalty):
    (A, y, w), rng = sample(loss, 60, 4, seed), np.random.default_rng(seed)
    best = th.solve(A, y, penalty, 2, loss=loss, intercept=True, weights=w)
    *x, b = [*best.x, best.intercept] + 10 ** rng.uniform(-5, 0) * rng.standard_normal(5)
    found = th.certify(A, y, x, penalty, 2, loss=loss, intercept=b, weights=w)
    assert found.gap >= found.objective - best.certificate.objective - 1e-11


@pytest.mark.parametrize(
    ("data", "peer", "stated"),
    [
        (DIABETES, linear_model.Lasso(2, tol=1e-14, max_iter=10**6), ("l1", 2 * 442, None)),
        (DIABETES, linear_model.Ridge(5), ("ridge", 5, None)),
        (DIABETES, linear_model.LinearRegression(), ("0", 1, None)),
        (
            DIABETES,
            linear_model.QuantileRegressor(quantile=0.3, alpha=0.1),
            ("l1", 0.1 * 442, th.Loss("quantile", q=0.3)),
        ),
        (
            DIABETES,
            linear_model.PoissonRegressor(alpha=1, solver="newton-cholesky", tol=1e-12),
            ("ridge", 442, "poisson"),
        ),
        (
            CANCER,
            linear_model.LogisticRegression(C=2, solver="newton-cholesky", tol=1e-12),
            ("ridge", 0.5, "logistic"),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_raw_data_give_the_coefficients_of_scikit_learn(data, peer, stated):
    (penalty, gamma, loss), theirs = stated, peer.fit(*data)
    fit = th.solve(*data, penalty, gamma, loss=loss, intercept=True)
    assert_allclose(fit.x, theirs.coef_.ravel(), rtol=1e-6, atol=1e-8)
    assert_allclose(fit.intercept, theirs.intercept_, rtol=1e-6)
    found = th.certify(*data, theirs.coef_, penalty, gamma, loss=loss)
    assert not found.optimal
    assert_allclose(found.other_intercept, theirs.intercept_, rtol=1e-6)
    assert th.certify(*data, theirs.coef_, penalty, gamma, loss=loss, intercept=True).optimal


@pytest.mark.parametrize("labels", [(0, 1), ("benign", "malignant"), (False, True), (2, 7)])
def test_any_two_labels_give_the_fit_for_signs(labels):
    A, y, _ = sample("logistic")
    named = np.take(labels, (y > 0).astype(int))
    fit = th.solve(A, named, "l1", 1, loss="logistic")
    assert_allclose(fit.x, th.solve(A, y, "l1", 1, loss="log(1 + exp(-y*z))").x, atol=1e-12)
    assert np.array_equal(fit.predict(A) == labels[1], A @ fit.x > 0)


def test_a_typed_margin_formula_says_that_it_ignores_zeros():
    with pytest.warns(UserWarning, match="ignored"):
        th.solve([[1], [2]], [0, 1], "ridge", 1, loss="log(1 + exp(-y*z))")


SEPARATE = np.array([[1.0, 0.3], [2, -1], [-1, 0.5], [-3, 0.1]])


@pytest.mark.parametrize(
    ("A", "y", "stated", "cause"),
    [
        ([[1], [-1]], [1, -1], {"loss": "logistic"}, "separate"),
        (SEPARATE, [1, 1, 0, 0], {"loss": "exponential", "intercept": True}, "separate"),
        ([[1], [0], [0], [-1]], [1, 1, -1, -1], {"loss": "logistic"}, "separate"),
        (CANCER[0], CANCER[1], {"loss": "logistic", "intercept": True}, "separate"),
        ([[1], [0], [0]], [0, 2, 3], {"loss": "poisson", "intercept": True}, "only zeros"),
        ([[1], [1]], [2, -1], {"loss": "poisson"}, "row 1"),
        ([[1], [1]], [2, 1], {"loss": "-y*z"}, "unbounded below"),
        ([[1], [-1]], [2, 1], {"loss": "z - y*log(z)"}, "no x at which every loss is finite"),
        ([[1], [1]], [1, -1], {"loss": "hinge", "gamma": 0}, "no x puts every loss at its minimum"),
        ([[1], [1]], [1, -1], {"loss": "logistic", "gamma": 0}, "has no minimum"),
        ([[1], [1]], [1, 2], {"weights": [1, -1]}, "must not be negative"),
        ([[1], [1]], [1, 2], {"weights": [0, 0]}, "no data"),
        ([[1], [1]], [1, 2], {"penalty": th.Penalty("l1").weighted([1, 1])}, "A has 1 columns"),
    ],
)
def test_a_problem_without_an_answer_names_the_cause(A, y, stated, cause):
    with pytest.raises(th.InputError, match=cause):
        th.solve(A, y, **{"penalty": "0", "gamma": 1, **stated})


def test_an_intercept_alone():
    A, y = np.zeros((4, 1)), [1, 2, 3, 10]
    assert th.solve(A, y, "l1", 1, intercept=True).intercept == pytest.approx(4)
    quantile = th.solve(A, y, "l1", 1, loss=th.Loss("quantile", q=0.3), intercept=True)
    assert quantile.intercept == pytest.approx(2)
    assert not th.certify(A, y, [0], "l1", 1, intercept=0.0).optimal


def test_a_weight_of_zero_leaves_an_entry_free():
    assert_allclose(th.solve(np.eye(2), [3, 0.5], th.Penalty("l1").weighted([1, 0]), 1).x, [2, 0.5])
    assert_allclose(
        th.solve(np.eye(2), [-3, -1], th.Penalty("nonneg").weighted([1, 0]), 1).x, [0, -1]
    )


@given(st.integers(0, 999), st.sampled_from(["square", "huber", "logistic"]))
def test_weights_are_repeated_rows_and_rescaled_columns(seed, loss):
    (A, y, _), rng = sample(loss, 40, 5, seed), np.random.default_rng(seed)
    repeats, scales = rng.integers(0, 4, 40), rng.uniform(0.1, 5, 5)
    J, stated = th.Penalty("l1").weighted(scales), {"loss": loss, "intercept": True}
    fit = th.solve(A, y, J, 1, weights=repeats, **stated)
    plain = th.solve(A.repeat(repeats, 0) / scales, y.repeat(repeats), "l1", 1, **stated)
    assert_allclose([*fit.x * scales, fit.intercept], [*plain.x, plain.intercept], atol=1e-7)


@pytest.mark.parametrize("loss", ["poisson", "exponential"])
def test_large_features_do_not_overflow(loss):
    A, y, _ = sample(loss)
    fit = th.solve(1e3 * A, y, "0", 1, loss=loss, intercept=True)
    assert_allclose(1e3 * fit.x, by_cvxpy(A, y, "0", 1, loss, True)[1], atol=1e-5)


def test_gamma_zero_is_the_hard_margin():
    A = np.random.default_rng(0).standard_normal((40, 5))
    y = np.sign(A @ [1, 2, 0, 0, -1] + 0.3)
    fit, theirs = (
        th.solve(A, y, "ridge", loss="hinge", intercept=True),
        svm.SVC(kernel="linear", C=1e6, tol=1e-9).fit(A, y),
    )
    assert_allclose(fit.scores(A), theirs.decision_function(A), atol=1e-3)
    assert not th.certify(A, y, 1.01 * fit.x, "ridge", loss="hinge", intercept=fit.intercept)


@pytest.mark.parametrize(
    ("loss", "penalty"),
    [("tukey", "0"), ("cauchy", "l1"), ("tukey", "scad"), ("absolute", "mcp"), ("huber", "l0")],
)
def test_a_nonconvex_problem_is_stationary_and_resists_outliers(loss, penalty):
    rng, signal = np.random.default_rng(0), np.array([30.0, -20, 0, 0, 10])
    A = rng.standard_normal((100, 5))
    y = A @ signal + 50 + 0.3 * rng.standard_normal(100) + 500 * (rng.random(100) < 0.15)
    fit, L, J = (
        th.solve(A, y, penalty, 1, loss=loss, intercept=True),
        th.Loss(loss),
        th.Penalty(penalty),
    )
    assert fit.success and fit.certificate.verdict is th.Verdict.STATIONARY
    assert_allclose([*fit.x, fit.intercept], [*signal, 50], atol=0.4)

    def objective(v):
        return L.on(y)(A @ v[:-1] + v[-1]).sum() + J(v[:-1]).sum()

    nearby = optimize.minimize(
        objective,
        [*fit.x, fit.intercept],
        method="Nelder-Mead",
        options={"initial_simplex": [*fit.x, fit.intercept] + 1e-4 * np.eye(7, 6)},
    )
    assert nearby.fun > fit.certificate.objective - 1e-2 * (penalty != "0") - 1e-8
    assert not th.certify(A, y, fit.x + 0.01, J, 1, loss=L, intercept=fit.intercept).success


@pytest.mark.parametrize("loss", ["square", "logistic", "absolute"])
def test_a_path_with_an_intercept_starts_where_x_leaves_zero(loss):
    A, y, _ = sample(loss, 61)
    path = th.solve_path(A, y, "l1", loss=loss, intercept=True)
    assert path.success and np.abs(path.x[1]).max() > 1e-6
    assert th.certify(A, y, 0 * A[0], "l1", path.gammas[0], loss=loss, intercept=True).optimal
    least = by_cvxpy(A, y, "l1", path.gammas[20], loss, True)[0]
    assert path.solutions[20].certificate.objective == pytest.approx(least, rel=1e-7)


def test_digits_see_an_error_in_the_intercept():
    A, y, stated = [[0], [0], [0]], [1, 2, 9], {"loss": "absolute", "tol": 1e-30, "digits": 40}
    assert th.certify(A, y, [0], "l1", 0.1, intercept=2.0, **stated).optimal
    assert not th.certify(A, y, [0], "l1", 0.1, intercept=2 + 1e-15, **stated).optimal


def test_names_of_columns_reach_the_output():
    A, y, _ = sample("square", columns=2)
    fit = th.solve(pd.DataFrame(A, columns=["age", "=dose"]), y, "l1", 1, intercept=True)
    assert [line.split(",")[0] for line in fit.to_csv().split()] == [
        "index",
        "age",
        "'=dose",
        "intercept",
    ]


@pytest.mark.parametrize("huge", [1e6, 1e9, 1e13])
@pytest.mark.parametrize("loss", ["huber", "absolute"])
def test_the_size_of_an_outlier_does_not_matter_to_a_robust_loss(loss, huge):
    A, y, _ = sample(loss)
    stated, (near, far) = {"loss": loss, "intercept": True}, (np.r_[v, y[1:]] for v in (100, huge))
    fit = th.solve(A, far, "l1", 1, **stated)
    assert_allclose(fit.x, th.solve(A, near, "l1", 1, **stated).x, atol=1e-9)
    assert not th.certify(A, far, fit.x * 1.001, "l1", 1, loss=loss, intercept=fit.intercept)
