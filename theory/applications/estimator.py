"""`solve` as scikit-learn estimators. They need the extra `sklearn`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from theory.base.errors import InputError
from theory.matrices.operator import MatrixLike
from theory.numerics.arithmetic import Array
from theory.solvers.solving import solve
from theory.terms.loss import LossLike, as_loss
from theory.terms.penalty import PenaltyLike

_FORMS = {"accept_sparse": ("csr", "csc"), "dtype": float}


@dataclass(repr=False, eq=False)
class _Linear(BaseEstimator):
    penalty: PenaltyLike = "abs(x)"
    loss: LossLike = "square"
    gamma: float = 1.0
    fit_intercept: bool = True
    tol: float = 1e-8

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _solve(self, X: MatrixLike, y: Array, weights: ArrayLike | None) -> tuple[Array, float]:
        weights = None if weights is None else np.asanyarray(weights)  # by position, as X and y
        stated = X, y, self.penalty, self.gamma, self.tol
        fit = solve(*stated, loss=self.loss, intercept=self.fit_intercept, weights=weights)
        self.certificate_ = fit.certificate
        return fit.x, float(fit.intercept)

    def _scores(self, X: MatrixLike) -> Array:
        check_is_fitted(self, "coef_")
        return validate_data(self, X, reset=False, **_FORMS) @ self.coef_.ravel() + self.intercept_

    def _has_loss(self, name: str) -> bool:
        return as_loss(self.loss).expression == as_loss(name).expression


class Regressor(RegressorMixin, _Linear):
    """Minimises  sum weight loss(y, Xw + b)/gamma + sum penalty(w_i),  as `solve` does.

    `fit` sets `coef_`, `intercept_` and `certificate_`.
    """

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, responses = validate_data(self, X, y, y_numeric=True, **_FORMS)
        self.coef_, self.intercept_ = self._solve(X, responses, sample_weight)
        return self

    def predict(self, X: MatrixLike) -> Array:
        """Xw + b; under the Poisson loss its exponential, which is the expected count."""
        return np.exp(self._scores(X)) if self._has_loss("poisson") else self._scores(X)


@dataclass(repr=False, eq=False)
class Classifier(ClassifierMixin, _Linear):
    """As `Regressor`, with y = -1 for the first of two `classes_`, and 1 for the second."""

    loss: LossLike = "logistic"

    def __sklearn_tags__(self) -> Tags:
        return replace(
            super().__sklearn_tags__(), classifier_tags=ClassifierTags(multi_class=False)
        )

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, labels = validate_data(self, X, y, **_FORMS)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if (count := len(self.classes_)) != 2:
            raise InputError(f"Only binary classification is supported. y has {count} class(es)")
        x, intercept = self._solve(X, 2.0 * codes - 1, sample_weight)
        self.coef_, self.intercept_ = x[None], np.array([intercept])
        return self

    def decision_function(self, X: MatrixLike) -> Array:
        """Xw + b, which is positive for the second class."""
        return self._scores(X)

    def predict(self, X: MatrixLike) -> np.ndarray:
        second = self._scores(X) > 0
        return self.classes_[second.astype(int)]

    @available_if(lambda self: self._has_loss("logistic"))
    def predict_proba(self, X: MatrixLike) -> Array:
        """One column for each class. No other loss gives probabilities."""
        return expit(np.outer(self._scores(X), [-1, 1]))
