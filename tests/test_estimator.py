import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import datasets, linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import theory as th

X, Y = datasets.load_diabetes(return_X_y=True, scaled=False)


@parametrize_with_checks([th.Regressor(), th.Classifier()])
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_weighted_lasso(form):
    weights = np.random.default_rng(0).uniform(0, 3, len(Y))
    peer = linear_model.Lasso(5, tol=1e-12, max_iter=10**5).fit(X, Y, weights)
    ours = th.Regressor(gamma=5 * weights.sum()).fit(form(X), Y, weights)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    assert_allclose(ours.predict(form(X)), peer.predict(X), rtol=1e-6)


def test_a_poisson_regression_predicts_counts():
    peer = linear_model.PoissonRegressor(solver="newton-cholesky", tol=1e-12).fit(X, Y)
    ours = th.Regressor("ridge", "poisson", gamma=len(Y)).fit(X, Y)
    assert_allclose(ours.predict(X), peer.predict(X), rtol=1e-6)


@pytest.mark.parametrize("loss", ["logistic", "log(1 + exp(-y*z))"])
def test_probabilities_on_raw_data(loss):
    A, benign = datasets.load_breast_cancer(return_X_y=True)
    y = np.where(benign, "benign", "malignant")
    peer = linear_model.LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(A, y)
    ours = th.Classifier("ridge", loss, gamma=2).fit(A, y)
    assert_allclose(ours.predict_proba(A), peer.predict_proba(A), atol=1e-6)
    assert np.array_equal(ours.predict(A), peer.predict(A))
    assert not hasattr(th.Classifier(loss="hinge"), "predict_proba")


def test_a_search_over_formulas_in_two_processes():
    grid = {
        "regressor__penalty": ["1e6*x**2", th.Penalty("elastic_net", a=0.01)],
        "regressor__loss": ["square", th.Loss("huber", delta=100)],
    }
    pipeline = make_pipeline(StandardScaler(), th.Regressor())
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, Y)
    assert search.best_params_["regressor__penalty"] == th.Penalty("elastic_net", a=0.01)
    assert search.best_score_ > 0.4


def test_the_rest_of_the_package_needs_no_extra():
    script = (
        "import sys; sys.modules.update(sklearn=None, pandas=None); from theory import *;"
        "import inspect, theory, theory.io.dataset; inspect.getmembers(theory)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
