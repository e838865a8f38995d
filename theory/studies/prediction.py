"""The error of an algorithm as N -> infinity."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from theory.algorithms.method import Method, theory_of
from theory.base import inputs, style
from theory.base.results import Result, plain
from theory.base.threads import cached_property
from theory.models.model import Model
from theory.numerics.arithmetic import Array, precision
from theory.studies.theories import evolution_of

if TYPE_CHECKING:
    from theory.evolution.observables import FixedPoint

MAX_STEPS = 10**6


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Result):
    """`mse[t]` is the error after t steps; step t + 1 meets the noise `tau[t]` with `lam[t]`.

    For ISTA, FISTA, ADMM and their kin theory gives only `end_point`, and these are NaN for t > 0.
    """

    mse: Array
    tau: Array
    lam: Array
    method: Method
    model: Model

    @property
    def has_trajectory(self) -> bool:
        return theory_of(self.method).has_trajectory

    @cached_property
    def end_point(self) -> "FixedPoint | None":
        """The fixed point that is reached in the end, if there is one."""
        from theory.studies.equilibria import reached

        return reached(self.method, self.model)

    def summary(self) -> str:
        name = type(self.method).__name__
        if not self.has_trajectory:
            return f"theory does not follow {name} step by step; it ends at {self.end_point}"
        return (
            f"{name} as N -> infinity: mse {float(self.mse[0]):.6g} at the start, "
            f"{plain(self.mse[-1]) if self.mse.dtype == object else format(self.mse[-1], '.6g')} "
            f"after {len(self.mse) - 1} steps, with lam = {float(self.lam[-1]):.6g}"
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | (
            {} if self.has_trajectory else {"end_point": plain(self.end_point)}
        )

    def table(self) -> dict[str, Any]:
        return {"step": range(len(self.mse)), "mse": self.mse, "tau": self.tau, "lam": self.lam}

    def _plot(self, ax: style.Axes) -> None:
        if self.has_trajectory:
            ax.plot(self.mse.astype(float), label="predicted")
        elif self.end_point:
            ax.axhline(self.end_point.mse, label="predicted end point")
            ax.set(xlim=(0, len(self.mse)), title="theory gives the end point alone")
        ax.set(xlabel="step", ylabel="mean squared error", yscale="log")


def predict(method: Method, model: Model, steps: int = 30, digits: int | None = None) -> Prediction:
    """State evolution from x = 0, in float64 or, with `digits`, in mpmath."""
    steps = inputs.count("steps", steps, least=0, most=MAX_STEPS)
    with precision(digits) as arithmetic:
        evolution = evolution_of(method, model, arithmetic)
        if theory_of(method).has_trajectory:
            points = [point[:3] for point in itertools.islice(evolution.trajectory(), steps + 1)]
        else:
            points = [(evolution.power, np.nan, np.nan), *[(np.nan,) * 3] * steps]
        mse, tau, lam = arithmetic.array(points).T
    return Prediction(mse, tau, lam, method, model)
