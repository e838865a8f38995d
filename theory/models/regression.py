"""A user's regression or classification, checked and restated as a `Problem`."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from theory.base import inputs
from theory.base.errors import InputError
from theory.base.labels import Labels, require_agreement, require_same_labels
from theory.matrices.columns import Columns
from theory.matrices.operator import MatrixLike, as_operator
from theory.models.problem import Problem
from theory.numerics.arithmetic import Array, Number
from theory.terms.loss import Loss, LossLike, as_loss
from theory.terms.penalty import PenaltyLike, fixed_penalty
from theory.terms.term import Weighted


@dataclass(frozen=True, eq=False)
class Regression:
    """An intercept is one more entry of x, with a constant column and no penalty.

    The other columns are then centred, which leaves x alone and spares the solver a nearly
    dependent column.
    """

    problem: Problem
    loss: Loss
    penalty: str
    features: Labels
    classes: Array | None  # the two labels that stand for y = -1 and 1, under a loss of the margin
    centre: Array | None = None  # what was taken from each column, if there is an intercept
    constant: float = 1.0  # the entries of the intercept's column

    @classmethod
    def checked(
        cls,
        A: MatrixLike,
        y: ArrayLike,
        penalty: PenaltyLike,
        gamma: float,
        loss: LossLike,
        intercept: bool,
        weights: ArrayLike | None = None,
        lam: float | None = None,
        exact: bool = False,
    ) -> "Regression":
        """`exact` leaves the entries of A as they are."""
        operator, loss, J = as_operator(A), as_loss(loss), fixed_penalty(penalty, lam)
        (rows, size), features = operator.shape, operator.column_labels
        for name, values in ("y", y), ("weights", weights):
            require_same_labels(name, values, operator.row_labels, "the rows of A")
        responses, classes = loss.responses(y, rows)
        F = loss.on(responses)
        if weights is not None:
            F = F.weighted(inputs.vector("weights", weights, rows, f"A has {rows} rows"))
            if not np.any(weights):
                raise InputError("all weights are zero, which leaves no data")
        if weighted := isinstance(J, Weighted):
            inputs.vector("the penalty's weights", J.weights, size, f"A has {size} columns")
            require_agreement("the penalty's weights", J.labels, features, "the columns of A")
        bare = J.term if weighted else J
        fixed = f" at lam = {bare.fixed_lam:g}" if bare.fixed_lam else ""
        problem = Problem(Columns(operator), F, J, inputs.non_negative("gamma", gamma))
        plain = cls(
            problem, loss, bare.formula + fixed + " with weights" * weighted, features, classes
        )
        return plain.with_intercept(exact) if inputs.flag("intercept", intercept) else plain

    def with_intercept(self, exact: bool = False) -> "Regression":
        A, centre, constant = self.problem.A.with_constant(exact)
        J = self.problem.penalty
        J, weights = (J.term, J.weights) if isinstance(J, Weighted) else (J, np.ones(len(centre)))
        problem = replace(self.problem, A=A, penalty=Weighted(J, np.append(weights, 0)))
        return replace(self, problem=problem, centre=centre, constant=constant)

    @property
    def names(self) -> Labels:
        """Of the entries of the problem's unknown, where they are more than numbers."""
        if self.centre is None:
            return self.features
        return [*(self.features or range(len(self.centre))), "intercept"]

    def packed(self, x: object, intercept: Number, name: str = "x") -> Array:
        """A user's x and intercept as the problem's unknown."""
        size = self.problem.A.shape[1] - (self.centre is not None)
        require_same_labels(name, x, self.features, "the columns of A")
        x = inputs.vector(name, x, size, f"A has {size} columns")
        if self.centre is None:
            return x
        return np.append(
            x, (inputs.real("intercept", intercept or 0) + self.centre @ x) / self.constant
        )

    def unpacked(self, unknown: Array) -> tuple[Array, Number]:
        """x and the intercept. If there is none it is False, which counts as 0."""
        if self.centre is None:
            return unknown, False
        return unknown[:-1], unknown[-1] * self.constant - self.centre @ unknown[:-1]
