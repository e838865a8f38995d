"""A phase boundary over several densities."""

import math
from dataclasses import dataclass
from typing import Any

from theory.base import style
from theory.base.results import Result, plain
from theory.numerics.arithmetic import Number


@dataclass(frozen=True, repr=False, eq=False)
class Boundary(Result):
    density: list[float]
    critical_alpha: list[Number]

    def summary(self) -> str:
        rows = zip(self.density, plain(self.critical_alpha), strict=True)
        return "\n".join(f"density {density:g}: critical alpha {alpha}" for density, alpha in rows)

    def table(self) -> dict[str, Any]:
        return {"density": self.density, "critical_alpha": self.critical_alpha}

    def _plot(self, ax: style.Axes) -> None:
        alphas = [float(alpha) for alpha in self.critical_alpha]
        ax.plot(self.density, alphas, marker="o")
        ax.set(xlabel="density", ylabel=r"$\alpha = M/N$", title="exact recovery above the line")
        ax.set(xlim=(0, 1), ylim=(0, 1.02 * max([1, *filter(math.isfinite, alphas)])))
