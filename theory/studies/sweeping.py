"""A grid over any parameters of the model and the algorithm."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from theory.base import style
from theory.base.errors import InputError
from theory.base.results import PathLike, Result, plain
from theory.base.threads import cached_property
from theory.numerics.arithmetic import Array
from theory.studies.batches import Outcome, Until
from theory.studies.configuration import load, read_configuration
from theory.studies.description import identity
from theory.studies.grid import Cell, Trials, run_grid
from theory.studies.phase import line_summary, plot_phase, predicted_line
from theory.studies.prediction import predict
from theory.studies.proportions import fit_transition, rate_interval

_MOST_ROWS_SHOWN = 30


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Result):
    """`table()` has a row for each cell, and `each` holds every trial, indexed [cell, trial]."""

    axes: dict[str, list[Any]]
    measure: str
    trials: int
    each: Trials = field(repr=False)
    cells: list[Cell] = field(repr=False)

    @cached_property
    def _columns(self) -> dict[str, Array]:
        places = np.indices(self._shape).reshape(len(self.axes), len(self.cells))
        columns = {
            name: np.take(values, i)
            for (name, values), i in zip(self.axes.items(), places, strict=True)
        }
        if self.measure == "success":
            recovered = self.each.tally(Outcome.RECOVERED)
            columns["success"] = recovered / self.trials
            columns["success_low"], columns["success_high"] = rate_interval(recovered, self.trials)
            columns["predicted_critical_alpha"] = np.array(self._predicted_lines())
        else:
            with np.errstate(invalid="ignore"):
                columns["mse"] = self.each.mse.mean(axis=1)
                scatter = self.each.mse.std(axis=1)
                columns["mse_standard_error"] = scatter / (math.sqrt(self.trials - 1) or math.nan)
            columns["mse_median"] = np.median(self.each.mse, axis=1)
            columns["predicted_mse"] = np.array([_predicted_error(cell) for cell in self.cells])
        return columns | {outcome.value: self.each.tally(outcome) for outcome in Outcome}

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    def _predicted_lines(self) -> list[float]:
        keys = [
            identity((cell.method, cell.model.prior, cell.model.ensemble, cell.model.noise_var))
            for cell in self.cells
        ]
        distinct = dict(zip(keys, self.cells, strict=True))
        lines = {key: predicted_line(cell) for key, cell in distinct.items()}
        return [lines[key] for key in keys]

    def table(self) -> dict[str, Array]:
        return self._columns

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"table": plain(self.table())}

    def summary(self) -> str:
        counts = ", ".join(f"{self.each.tally(outcome).sum()} {outcome}" for outcome in Outcome)
        lines = [f"{len(self.cells)} cells of {self.trials} trials: {counts}"]
        if self._is_phase_diagram:
            _, densities, _, predicted, fits = self._phase()
            rows = zip(densities, predicted, fits, strict=True)
            lines += [f"density {d:.4g}: {line_summary(line, fit)}" for d, line, fit in rows]
        elif len(self.cells) <= _MOST_ROWS_SHOWN:
            shown = [
                *self.axes,
                self.measure,
                *(n for n in self._columns if n.startswith("predicted")),
            ]
            for i in range(len(self.cells)):
                lines.append(", ".join(f"{n} = {_short(self._columns[n][i])}" for n in shown))
        if any(np.isnan(v).any() for n, v in self._columns.items() if n.startswith("predicted")):
            lines.append("nan: no theory covers that cell; `predict` on it says why")
        return "\n".join(lines)

    @property
    def _is_phase_diagram(self) -> bool:
        return self.measure == "success" and list(self.axes) == ["alpha", "density"]

    def _phase(self) -> tuple[Any, ...]:
        alphas, densities = (np.array(values, dtype=float) for values in self.axes.values())
        recovered = self.each.tally(Outcome.RECOVERED).reshape(self._shape)
        fits = [fit_transition(alphas, column, self.trials) for column in recovered.T]
        predicted = self._columns["predicted_critical_alpha"][: len(densities)]
        return alphas, densities, recovered / self.trials, predicted, fits

    def _plot(self, ax: style.Axes) -> None:
        if self._is_phase_diagram and min(self._shape) > 2:
            plot_phase(ax, *self._phase())
            return
        # The longest numeric axis runs across; every combination of the others is one series.
        across = max(
            self.axes,
            key=lambda n: (self._columns[n].dtype.kind in "if", len(self.axes[n])),
            default="",
        )
        x = self._columns.get(across, np.zeros(1))
        order = np.arange(len(self.cells)).reshape(self._shape or 1)
        order = np.moveaxis(order, list(self.axes).index(across) if across else 0, -1)
        for series, rows in enumerate(order.reshape(-1, order.shape[-1])):
            others = (
                f"{n} = {_short(self._columns[n][rows[0]])}" for n in self.axes if n != across
            )
            label = style.literal(", ".join(others) or f"{self.trials} trials")
            self._plot_series(ax, x, rows[np.argsort(x[rows])], series, label, across == "alpha")
        wide = x.dtype.kind in "if" and 0 < 10 * x.min() <= x.max()
        ax.set(xlabel=style.literal(across), **({"xscale": "log"} if wide else {}))
        if wide and len(values := np.unique(x)) <= 8:
            ax.set_xticks(values, [f"{value:.3g}" for value in values])
        ax.tick_params(axis="x", which="minor", labelbottom=False)
        if self.measure == "mse" and self._columns["mse"].max() > 10 * self._columns["mse"].min():
            ax.set(yscale="log")
        if len(self.cells) // order.shape[-1] <= 12:
            theory = next(v for name, v in self._columns.items() if name.startswith("predicted"))
            drawn = np.isfinite(theory).any() and (self.measure == "mse" or across == "alpha")
            ax.legend(title="thick lines: predicted" if drawn else None)

    def _plot_series(
        self, ax: style.Axes, x: Array, rows: Array, series: int, label: str, along_alpha: bool
    ) -> None:
        column = {name: values[rows] for name, values in self._columns.items()}
        y = np.where(np.isfinite(column[self.measure]), column[self.measure], np.nan)
        if self.measure == "success":
            bars = np.array([y - column["success_low"], column["success_high"] - y])
            ax.set(ylabel="fraction recovered, with 95% interval")
            ax.plot(x[rows], y, linewidth=0.4, color=style.line(series)["color"], linestyle="-")
            if along_alpha:
                ax.axvline(column["predicted_critical_alpha"][0], **style.line(series))
        else:
            bars = 2 * column["mse_standard_error"]
            ax.set(ylabel="mean squared error, ±2 standard errors")
            ax.plot(x[rows], column["predicted_mse"], **style.line(series))
        if lost := np.isnan(y).sum():
            label += f" ({lost} cells diverged)"
        ax.errorbar(x[rows], y, bars, label=label, **style.points(series))


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _predicted_error(cell: Cell) -> float:
    try:
        predicted = predict(cell.method, cell.model, cell.steps)
    except InputError:
        return math.nan
    if predicted.has_trajectory:
        return float(predicted.mse[-1])
    return predicted.end_point.mse if predicted.end_point else math.nan


def sweep(
    configuration: Mapping[str, Any] | PathLike, store: PathLike | None = None, executor: Any = None
) -> Sweep:
    """Run the grid that a TOML file describes, or a dictionary with the same content."""
    content = configuration if isinstance(configuration, Mapping) else load(configuration)
    checked = read_configuration(content)
    settings, cells = checked.settings, checked.cells()
    until = Until.DECIDED if settings["measure"] == "success" else Until.AT_REST
    kept = store and (store, settings)
    each = run_grid(cells, checked.trials, settings["seed"], until, kept, executor)
    # A parameter of the penalty keeps its prefix, since it may be called alpha or gamma too.
    axes = {k.removeprefix("model.").removeprefix("algorithm."): v for k, v in checked.axes.items()}
    return Sweep(axes, settings["measure"], checked.trials, each, cells)
