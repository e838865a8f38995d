"""Linear classifiers for two classes, each with a duality gap."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from theory.applications import hinge, logistic
from theory.base import inputs, style
from theory.base.errors import InputError
from theory.base.labels import Labels, require_agreement, require_same_labels
from theory.base.results import Result
from theory.checks.margin_gap import Candidate, Labelled
from theory.matrices.columns import Columns
from theory.matrices.operator import as_operator
from theory.numerics.arithmetic import Array, relative


@dataclass(frozen=True, repr=False, eq=False)
class Classifier(Result):
    """X @ weights + intercept > 0 means `classes[1]`. `gap` is relative to `objective`."""

    weights: Array
    intercept: float
    classes: Array
    objective: float
    gap: float
    optimal: bool
    steps: int
    features: Labels = None  # the names of the columns of X

    def scores(self, X: Any) -> Array:
        if (A := as_operator(X, "X")).shape[1] != len(self.weights):
            raise InputError(f"X has {A.shape[1]} columns, but needs {len(self.weights)}")
        require_agreement("the columns of X", A.column_labels, self.features, "those of the fit")
        return A @ self.weights + self.intercept

    def predict(self, X: Any) -> Array:
        return self.classes[(self.scores(X) > 0).astype(int)]

    def summary(self) -> str:
        return (
            f"{'optimal' if self.optimal else 'NOT certified'}: "
            f"{np.count_nonzero(self.weights)} of {len(self.weights)} weights are not zero, "
            f"objective {self.objective:.10g}, relative gap {self.gap:.2g}, {self.steps} steps"
        )

    def table(self) -> dict[str, Any]:
        features = [*range(len(self.weights)), "intercept"]
        return {"feature": features, "weight": [*self.weights, self.intercept]}

    def _plot(self, ax: style.Axes) -> None:
        ax.stem(self.weights, basefmt="k-")
        ax.set(xlabel="feature", ylabel="weight")


def logistic_regression(
    X: Any,
    labels: Any,
    gamma: float = 1.0,
    *,
    intercept: bool = True,
    tol: float = 1e-8,
    steps: int = 20_000,
) -> Classifier:
    """Minimise  sum log(1 + exp(-y_i (x_i . w + b)))/gamma + |w|_1.

    `tol` is the relative duality gap. scikit-learn's C is 1/gamma.
    """
    return _fit(logistic.candidates, Labelled.logistic, X, labels, gamma, intercept, tol, steps)


def svm(
    X: Any,
    labels: Any,
    gamma: float = 1.0,
    *,
    intercept: bool = True,
    tol: float = 1e-8,
    steps: int = 20_000,
) -> Classifier:
    """Minimise  sum max(1 - y_i (x_i . w + b), 0)/gamma + |w|^2/2.

    `tol` is the relative duality gap. scikit-learn's C is 1/gamma.
    """
    return _fit(hinge.candidates, Labelled.hinge, X, labels, gamma, intercept, tol, steps)


def _fit(
    search: Callable[[Labelled, int], Iterable[tuple[Candidate, int]]],
    bounds: Callable[[Labelled, Candidate], tuple[float, float]],
    X: Any,
    labels: Any,
    gamma: float,
    intercept: bool,
    tol: float,
    steps: int,
) -> Classifier:
    gamma, tol = inputs.positive("gamma", gamma), inputs.positive("tol", tol)
    A = as_operator(X, "X")
    require_same_labels("the classes", labels, A.row_labels, "the rows of X")
    X, steps = Columns(A).entries, inputs.count("steps", steps)
    if X is None:
        raise InputError("X must be a dense or sparse matrix")
    classes, signs = _two_classes(labels, X.shape[0])
    centre = np.zeros(X.shape[1])
    if intercept and not sparse.issparse(X):  # the intercept makes up for it
        centre = np.where(np.ptp(X, axis=0) == 0, X[0], X.mean(axis=0))
        X = X - centre
    problem, least, floor = Labelled(X, signs, gamma, bool(intercept)), np.inf, 0.0
    for found, taken in search(problem, steps):  # noqa: B007
        objective, bound = bounds(problem, found)
        if objective < least * (1 + 1e-14):  # of two that rounding cannot tell apart, the later
            best, least = found, objective
        floor = max(floor, bound)
        if (gap := float(max(relative(least - floor, least), 0))) <= tol:
            break
    else:
        warnings.warn(f"the gap is {gap:.2g} after {taken} steps: not certified", stacklevel=3)
    b = float(best.b - centre @ best.w)
    return Classifier(best.w, b, classes, float(least), gap, gap <= tol, taken, A.column_labels)


def _two_classes(labels: Any, rows: int) -> tuple[Array, Array]:
    inputs.require_unmasked("labels", labels)
    labels = np.asarray(labels)
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(f"labels has shape {labels.shape}, but X has {rows} rows")
    try:
        missing, classes = np.flatnonzero(labels != labels), np.unique(labels)
    except TypeError:
        raise InputError("labels must be all numbers or all text, with none missing") from None
    if len(missing):
        raise InputError(f"labels[{missing[0]}] is missing")
    if len(classes) != 2:
        raise InputError(f"labels must name two classes, not {len(classes)}")
    return classes, np.where(labels.ravel() == classes[1], 1.0, -1.0)
