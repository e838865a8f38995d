import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import optimize, sparse
from sklearn import datasets
from sklearn.covariance import graphical_lasso
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import theory as th
from theory.checks.precision_gap import precision_gap
from theory.matrices import saddle

RAW, DIAGNOSES = datasets.load_breast_cancer(return_X_y=True)


def generated(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns)) * (rng.random((rows, columns)) < 0.2)
    scores = X[:, :8].sum(axis=1) + 0.5 * rng.standard_normal(rows)
    return X, (scores > np.quantile(scores, 0.6)).astype(int)


LABELLED = {"real": (scale(RAW), DIAGNOSES), "tall": generated(150, 20), "wide": generated(60, 250)}
WINE = datasets.load_wine().data
COVARIANCES = {
    "real": np.corrcoef(WINE.T),
    "singular": np.cov(np.random.default_rng(0).standard_normal((20, 12))),
}
CLASSIFIERS = [th.logistic_regression, th.svm]


def objective(fit, X, labels, gamma, w, b):
    margins = cp.multiply(2 * labels - 1, X @ w + b)
    if fit is th.svm:
        return cp.sum(cp.pos(1 - margins)) / gamma + cp.sum_squares(w) / 2
    return cp.sum(cp.logistic(-margins)) / gamma + cp.norm1(w)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", LABELLED)
@pytest.mark.parametrize("fit", CLASSIFIERS)
def test_a_classifier_matches_an_interior_point_solver(fit, name, intercept):
    X, labels = LABELLED[name]
    w, b = cp.Variable(X.shape[1]), cp.Variable() if intercept else 0
    least = cp.Problem(cp.Minimize(objective(fit, X, labels, 0.4, w, b))).solve(
        "CLARABEL", max_step_fraction=0.9
    )
    for tol in (0.1, 1e-8):
        found = fit(X, labels, 0.4, intercept=intercept, tol=tol)
        value = objective(fit, X, labels, 0.4, found.weights, found.intercept).value
        assert found.optimal and found.objective == pytest.approx(value, rel=1e-12)
        assert value - least <= (found.gap + 1e-8) * value
    assert value == pytest.approx(least, rel=1e-7)
    assert np.abs(found.weights - w.value).max() < 1e-3


@pytest.mark.parametrize("name", ["real", "tall"])
def test_gamma_is_one_over_the_c_of_scikit_learn(name):
    X, labels = LABELLED[name]
    ours, theirs = th.svm(X, labels, 4), SVC(kernel="linear", C=0.25, tol=1e-8).fit(X, labels)
    assert np.allclose(ours.scores(X), theirs.decision_function(X), atol=1e-3)
    ours = th.logistic_regression(X, labels, 2, intercept=False)
    theirs = LogisticRegression(
        C=0.5, l1_ratio=1, solver="liblinear", tol=1e-9, fit_intercept=False, random_state=0
    ).fit(X, labels)
    assert np.allclose(ours.weights, theirs.coef_[0], atol=1e-5)
    assert np.array_equal(ours.weights == 0, theirs.coef_[0] == 0)


@pytest.mark.parametrize("longest", [10, 6000])
@pytest.mark.parametrize("fit", CLASSIFIERS)
def test_sparse_features_give_the_same_answer(fit, longest, monkeypatch):
    monkeypatch.setattr(saddle, "FACTORISABLE", longest)
    monkeypatch.setattr(saddle, "ALWAYS_FACTORISED", longest)
    X, labels = generated(300, 400)
    dense, found = fit(X, labels), fit(sparse.coo_matrix(X), labels)
    assert found.optimal and np.allclose(found.scores(X), dense.scores(X), atol=1e-3)


@pytest.mark.parametrize("gamma", [1e-4, 1, 1e5])
@pytest.mark.parametrize("fit", CLASSIFIERS)
def test_unscaled_repeated_and_constant_features_are_certified(fit, gamma):
    X = np.column_stack([RAW, RAW[:, :2], np.ones(len(RAW)), np.zeros(len(RAW))])
    found = fit(X, DIAGNOSES, gamma)
    assert found.optimal and not found.weights[-2:].any()


def test_a_hard_margin():
    found = th.svm([[0, 5], [1, 0], [3, 0], [4, 1]], ["no", "no", "yes", "yes"], 1e-10)
    assert np.allclose([*found.weights, found.intercept], [1, 0, -2], atol=1e-4) and found.optimal
    assert found.predict([[1.9, 0], [2.1, 0]]).tolist() == ["no", "yes"]


def test_an_unreachable_tolerance_is_reported():
    with pytest.warns(UserWarning, match="not certified"):
        found = th.covariance_selection(np.cov(RAW.T), 0.01, tol=1e-30, steps=5)
    assert not found.optimal and "NOT certified" in found.summary()
    with pytest.warns(UserWarning, match="not certified"):
        assert not th.svm(1e8 * RAW, DIAGNOSES, 1e-9, tol=1e-30).optimal


@pytest.mark.parametrize("name", COVARIANCES)
def test_covariance_selection_matches_scikit_learn(name):
    S = COVARIANCES[name]
    weight = 0.1 * S.diagonal().mean()
    found, (_, theirs) = (
        th.covariance_selection(S, weight),
        graphical_lasso(S, weight, tol=1e-10, enet_tol=1e-12, max_iter=1000),
    )
    assert found.optimal and np.allclose(found.precision, theirs, rtol=1e-6, atol=1e-6)
    assert np.array_equal(found.precision == 0, theirs == 0) and (theirs == 0).any()
    assert np.allclose(found.covariance @ found.precision, np.eye(len(S)))
    penalty = weight * (np.abs(theirs).sum() - theirs.trace())
    value = np.vdot(S, theirs) - np.linalg.slogdet(theirs)[1] + penalty
    assert found.objective == pytest.approx(value, rel=1e-9)


@given(st.integers(0, 1000), st.sampled_from([1e-12, 1, 1e12]), st.floats(0.01, 1))
def test_a_selection_meets_the_optimality_conditions_in_any_units(seed, unit, weight):
    S = np.cov(np.random.default_rng(seed).standard_normal((7, 5)))
    P = th.covariance_selection(unit * S, unit * weight).precision * unit
    pull = (np.linalg.inv(P) - S) / weight
    wanted = np.where(P == 0, pull.clip(-1, 1), np.sign(P) - np.eye(7))
    assert np.allclose(pull, wanted, atol=1e-4)


def test_the_gap_of_a_wrong_precision_bounds_its_excess():
    S, weights = COVARIANCES["real"], 0.1 * (1 - np.eye(13))
    best = th.covariance_selection(S, 0.1)
    P = 1.05 * best.precision
    excess = np.sum(S * P + weights * np.abs(P)) - np.linalg.slogdet(P)[1] - best.objective
    assert 0.01 < excess <= precision_gap(S, weights, P, best.covariance - S) + 1e-9
    assert precision_gap(S, weights, -P, weights) == np.inf


def test_a_singular_covariance():
    P = th.covariance_selection(np.ones((3, 3)), 0.01).precision
    assert np.allclose(P, np.where(np.eye(3), 66.7785, -33.2215), atol=1e-4, rtol=0)


def test_no_weight_inverts_and_a_large_one_leaves_the_diagonal():
    S = np.cov(WINE.T)
    assert np.allclose(th.covariance_selection(S, 0).precision, np.linalg.inv(S))
    assert np.allclose(th.covariance_selection(S, 1e6).precision, np.diag(1 / S.diagonal()))


DIABETES = datasets.load_diabetes(return_X_y=True)
PLANTED = th.Model(th.Prior.bernoulli_gaussian(0.2), 0.5, 1e-3).sample(60)[:2]


@pytest.mark.parametrize(("A", "y", "gamma"), [(*DIABETES, 50), (*PLANTED, 0.02)])
def test_admm_solves_the_lasso(A, y, gamma):
    theirs = Lasso(gamma / len(y), fit_intercept=False, tol=1e-14, max_iter=10**5).fit(A, y).coef_
    run = th.run(th.ADMM("abs(x)", gamma), A, y)
    assert run.converged and np.allclose(run.x, theirs, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(("A", "y"), [(scale(RAW)[1:80].T, scale(RAW)[0]), PLANTED])
def test_admm_solves_basis_pursuit(A, y):
    parts = optimize.linprog(np.ones(2 * A.shape[1]), A_eq=np.hstack([A, -A]), b_eq=y).x
    run = th.run(th.ADMM("abs(x)"), A, y, steps=20_000, tol=1e-10)
    assert run.converged and np.allclose(run.x, np.subtract(*np.split(parts, 2)), atol=1e-7)


def test_results_plot_and_export():
    classifier = th.logistic_regression(*LABELLED["tall"])
    assert classifier.to_csv().splitlines()[-1] == f"intercept,{classifier.intercept}"
    selection = th.covariance_selection(COVARIANCES["real"], 0.3)
    assert selection.to_dict()["precision"] == selection.precision.tolist()
    assert all(result.plot(Figure().subplots()).has_data() for result in (classifier, selection))


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (th.covariance_selection, (np.diag([1, -1]), 0.1), "variance must be positive"),
        (th.covariance_selection, ([[1, 2], [2, 1]], 0.1), "indefinite"),
        (th.covariance_selection, (np.ones((3, 3)), 0), "singular"),
        (th.covariance_selection, ([[1, 0.5], [0, 1]], 0.1), "not symmetric"),
        (th.covariance_selection, (WINE, 0.1), "square"),
        (th.svm, (np.eye(3), [0, 1, 2]), "two classes"),
        (th.svm, (np.eye(3), [0, 1]), "3 rows"),
        (th.svm, (np.eye(3), [0, np.nan, 1]), r"\[1\] is (nan|missing)"),
        (th.svm, (np.eye(3), ["a", None, "b"]), r"\[1\] is (None|missing)"),
        (th.logistic_regression, ([[0], [np.nan]], [0, 1]), r"X\[1, 0\]"),
        (th.logistic_regression, (np.eye(2), [0, 1], 0), "gamma"),
    ],
)
def test_bad_input_names_its_cause(function, arguments, message):
    with pytest.raises(th.InputError, match=message):
        function(*arguments)
