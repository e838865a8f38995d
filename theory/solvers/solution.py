"""What `solve` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from theory.base import style
from theory.base.results import Result
from theory.checks.verdict import Certificate
from theory.numerics.arithmetic import Array


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Result):
    x: Array
    certificate: Certificate
    route: str  # the methods that led to x, in order

    def summary(self) -> str:
        return (
            f"{self.certificate.summary()}\n"
            f"{np.count_nonzero(self.x)} of {len(self.x)} entries are not zero. Route: {self.route}"
        )

    def table(self) -> dict[str, Any]:
        return {"index": range(len(self.x)), "x": self.x}

    def _plot(self, ax: style.Axes) -> None:
        ax.vlines(range(len(self.x)), 0, self.x, linewidth=0.8)
        ax.set(xlabel="$i$", ylabel="$x_i$")
