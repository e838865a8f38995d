"""Objectives and lower bounds for linear classifiers, from the data and the answer alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, xlog1py

from theory.numerics.arithmetic import Array


class Candidate(NamedTuple):
    """`alpha` is any guess at the dual variables: minus the slope of the loss at each margin."""

    w: Array
    b: float
    alpha: Array


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows of X with signs +1 and -1. A loss gives the objective and a bound on its minimum."""

    X: Any
    signs: Array
    gamma: float
    intercept: bool

    def logistic(self, at: Candidate) -> tuple[float, float]:
        objective = np.logaddexp(0, -self.margins(at)).sum() / self.gamma + np.abs(at.w).sum()
        alpha = self._feasible(at.alpha)
        alpha /= max(1, np.abs(self.X.T @ (self.signs * alpha)).max() / self.gamma)
        return objective, (entr(alpha) - xlog1py(1 - alpha, -alpha)).sum() / self.gamma

    def hinge(self, at: Candidate) -> tuple[float, float]:
        objective = np.maximum(1 - self.margins(at), 0).sum() / self.gamma + at.w @ at.w / 2
        alpha = self._feasible(at.alpha) / self.gamma
        pull = self.X.T @ (self.signs * alpha)
        return objective, alpha.sum() - pull @ pull / 2

    def margins(self, at: Candidate) -> Array:
        return self.signs * (self.X @ at.w + at.b)

    def _feasible(self, alpha: Array) -> Array:
        """Within [0, 1] and, because the intercept is free, equally heavy on both classes."""
        alpha = alpha.clip(0, 1)
        if self.intercept:
            classes = (self.signs > 0, self.signs < 0)
            totals = [alpha[members].sum() for members in classes]
            alpha[classes[np.argmax(totals)]] *= min(totals) / (max(totals) or 1)
        return alpha
