"""The empirical phase diagram of exact recovery, beside the predicted line."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from theory.base import inputs, style
from theory.base.errors import InputError
from theory.base.results import PathLike, Result, plain
from theory.base.threads import cached_property
from theory.models.model import Model
from theory.models.prior import Prior, as_prior
from theory.numerics.arithmetic import Array
from theory.studies.batches import Outcome, Until
from theory.studies.grid import MAX_TRIALS, Cell, Trials, run_grid
from theory.studies.prediction import MAX_STEPS
from theory.studies.proportions import Transition, fit_transition, rate_interval
from theory.studies.sampling import MAX_N
from theory.studies.theories import as_method, evolution_of


@dataclass(frozen=True, repr=False, eq=False)
class PhaseDiagram(Result):
    """Arrays over cells are indexed [i_alpha, i_density]. Every trial counts in `success`."""

    alphas: Array
    densities: Array
    n: int
    trials: int
    success: Array
    success_low: Array  # a 95% interval
    success_high: Array
    diverged: Array  # counts
    unfinished: Array
    settled: Array
    each: Trials = field(repr=False)  # indexed [i_alpha, i_density, trial]
    cells: list[Cell] = field(repr=False)

    @cached_property
    def transitions(self) -> list[Transition]:
        """For each density, the fitted alpha of 50% success and the width about it."""
        successes = self.each.tally(Outcome.RECOVERED).T
        return [fit_transition(self.alphas, column, self.trials) for column in successes]

    @cached_property
    def predicted(self) -> Array:
        """For each density, the critical alpha; NaN where theory has none."""
        return np.array([predicted_line(cell) for cell in self.cells[: len(self.densities)]])

    def summary(self) -> str:
        lines = [
            f"{self.success.size} cells of {self.trials} trials at N = {self.n}: "
            f"{self.success.mean():.1%} recovered, {self.settled.sum()} settled with an error, "
            f"{self.unfinished.sum()} unfinished, {self.diverged.sum()} diverged"
        ]
        rows = zip(self.densities, self.predicted, self.transitions, strict=True)
        return "\n".join(
            lines + [f"density {d:.4g}: {line_summary(line, fit)}" for d, line, fit in rows]
        )

    def table(self) -> dict[str, Any]:
        alpha, density = np.meshgrid(self.alphas, self.densities, indexing="ij")
        names = "success", "success_low", "success_high", "settled", "unfinished", "diverged"
        columns = {"alpha": alpha, "density": density, **{n: getattr(self, n) for n in names}}
        return {name: column.ravel() for name, column in columns.items()}

    def to_dict(self) -> dict[str, Any]:
        fits = [transition._asdict() for transition in self.transitions]
        return super().to_dict() | plain({"predicted": self.predicted, "transitions": fits})

    def _plot(self, ax: style.Axes) -> None:
        plot_phase(ax, self.alphas, self.densities, self.success, self.predicted, self.transitions)


def predicted_line(cell: Cell) -> float:
    from theory.studies.equilibria import critical_alpha

    if cell.model.noise_var or cell.method.gamma:
        return math.nan
    try:
        evolution_of(cell.method, cell.model)
        return critical_alpha(cell.method, cell.model.prior)
    except InputError:
        return math.nan


def line_summary(predicted: float, fit: Transition) -> str:
    theory = "no predicted line" if math.isnan(predicted) else f"predicted alpha {predicted:.4f}"
    if math.isnan(fit.centre):
        return f"{theory}; the grid does not cross 50%"
    interval = f"{fit.centre_low:.4f} to {fit.centre_high:.4f}"
    return f"{theory}; 50% at {fit.centre:.4f} ({interval}), width {fit.width:.2g}"


def plot_phase(
    ax: style.Axes, alphas: Any, densities: Any, success: Array, predicted: Any, transitions: Any
) -> None:
    up, along = np.argsort(alphas), np.argsort(densities)
    densities, (centre, low, high) = np.take(densities, along), np.array(transitions)[along].T[:3]
    cells = densities, np.take(alphas, up), success[np.ix_(up, along)]
    shade = ax.pcolormesh(
        *cells, cmap=style.success_colours(), vmin=0, vmax=1, shading="nearest", rasterized=True
    )
    ax.figure.colorbar(shade, ax=ax, label="fraction of trials recovered")
    ax.set(xlabel="density", ylabel=r"$\alpha = M/N$", xlim=ax.get_xlim(), ylim=ax.get_ylim())
    ax.plot(densities, np.take(predicted, along), label="predicted", **style.line(0))
    bars = [centre - low, high - centre]
    ax.errorbar(densities, centre, bars, label="fitted 50%, 95% interval", **style.points(2))
    ax.legend(loc="lower right", frameon=True, framealpha=1)


def phase_diagram(
    method: Any,
    alphas: Any,
    densities: Any,
    n: int = 1000,
    trials: int = 20,
    steps: int = 1000,
    seed: int = 0,
    *,
    prior: Callable[[float], Prior] = Prior.bernoulli_gaussian,
    ensemble: Any = None,
    shortcuts: bool = True,
    store: PathLike | None = None,
    executor: Any = None,
) -> PhaseDiagram:
    """The fraction of noiseless trials whose error falls below 1e-8 of the signal's power.

    `prior` maps a density to a Prior. `method` may be a function of that Prior, as in
    `lambda prior: AMP(Bayes(prior))`. `shortcuts=False` keeps float64 and never gives up on a run.
    Finished trials go to the folder `store`, from which a rerun resumes.
    """
    alphas, densities = inputs.vector("alphas", alphas), inputs.vector("densities", densities)
    inputs.count("the number of cells", len(alphas) * len(densities), most=MAX_TRIALS // 100)
    n, steps = inputs.count("n", n, most=MAX_N), inputs.count("steps", steps, most=MAX_STEPS)
    seed = inputs.count("seed", seed, least=0)
    if not callable(prior):
        raise InputError("prior must be a function from a density to a Prior")
    priors = [as_prior(prior(density)) for density in densities.tolist()]
    is_family = callable(method) and not isinstance(method, type)
    methods = [as_method(method(one) if is_family else method) for one in priors]
    cells = [
        Cell(algorithm, Model(one, alpha, ensemble=ensemble), n, steps)
        for alpha in alphas.tolist()
        for algorithm, one in zip(methods, priors, strict=True)
    ]
    configuration = {
        **{"alphas": alphas, "densities": densities, "n": n, "steps": steps, "seed": seed},
        **{"algorithms": methods, "priors": priors, "ensemble": cells[0].model.ensemble},
        "shortcuts": bool(shortcuts),
    }
    until = Until.DECIDED if shortcuts else Until.RECOVERED
    found = run_grid(cells, trials, seed, until, store and (store, configuration), executor)
    each = Trials(*(column.reshape(len(alphas), len(densities), -1) for column in found))
    recovered, trials = each.tally(Outcome.RECOVERED), each.mse.shape[-1]
    low, high = rate_interval(recovered, trials)
    lost = {name: each.tally(Outcome(name)) for name in ("diverged", "unfinished", "settled")}
    return PhaseDiagram(
        alphas, densities, n, trials, recovered / trials, low, high, **lost, each=each, cells=cells
    )
