"""The error of an algorithm on sampled instances of finite size."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from theory.algorithms.loop import Status, iterate
from theory.algorithms.method import Method, data_for, theory_of
from theory.base import inputs, memory, style
from theory.base.results import Result
from theory.models.model import Model, as_model
from theory.numerics.arithmetic import Array
from theory.studies.executors import as_finished
from theory.studies.prediction import MAX_STEPS
from theory.studies.sampling import MAX_N, Plan, generator, plan, quick_size
from theory.studies.theories import as_method


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Result):
    """`mse[trial, t]`. A converged run repeats its last value, and a diverged one is infinite."""

    mse: Array
    lam: Array  # as in a prediction; NaN for a method without a threshold
    status: list[Status]
    n: int
    seed: int
    lazy: bool
    method: Method
    model: Model
    participation_ratio: Array = field(repr=False)  # the entries that, in effect, are in error

    @property
    def has_trajectory(self) -> bool:
        return theory_of(self.method).has_trajectory

    def summary(self) -> str:
        last = self.mse[:, -1]
        ended = (s for s in (Status.CONVERGED, Status.DIVERGED) if s in self.status)
        counts = "".join(f", {self.status.count(s)} {s}" for s in ended)
        return (
            f"{type(self.method).__name__} at N = {self.n} ({'lazy' if self.lazy else 'dense'} "
            f"matrix): mean mse {last.mean():.6g} after {self.mse.shape[1] - 1} steps, from "
            f"{last.min():.3g} to {last.max():.3g} over {len(last)} trials{counts}"
        )

    def table(self) -> dict[str, Any]:
        trial, step = np.indices(self.mse.shape).reshape(2, -1)
        return {"trial": trial, "step": step, "mse": self.mse.ravel(), "lam": self.lam.ravel()}

    def _plot(self, ax: style.Axes) -> None:
        lines = ax.plot(self.mse.T, color="0.5", linestyle="-", linewidth=0.6)
        lines[0].set_label(f"{len(self.mse)} trials at N = {self.n}")
        ax.set(xlabel="step", ylabel="mean squared error", yscale="log")


def simulate(
    method: Method,
    model: Model,
    n: int | None = None,
    steps: int = 30,
    trials: int = 8,
    seed: int = 0,
    lazy: bool | None = None,
    executor: Any = None,
    tol: float = 1e-14,
) -> Simulation:
    """Independent trials from x = 0, each with a fresh signal, matrix and noise.

    Left out, `n` is 100,000 if a trial then takes about a second or less, and smaller if not. The
    matrix is sampled lazily or densely, whichever is cheaper, unless `lazy` says which. Long work
    uses all local cores, or `executor`; the result is the same. A run stops once its residuals are
    below `tol`.
    """
    method = as_method(method, as_model(model))
    steps = inputs.count("steps", steps, 0, MAX_STEPS)
    n = quick_size(method, model, steps, lazy) if n is None else inputs.count("n", n, most=MAX_N)
    trials, seed = inputs.count("trials", trials), inputs.count("seed", seed, least=0)
    memory.require_memory(trials * (48 * steps + 1000), f"the record of {trials} trials")
    how = plan(method, model, n, steps, lazy)
    how.require_memory(method, n, steps)
    one = partial(_trial, method, model, n, steps, seed, how, inputs.non_negative("tol", tol))
    done = dict(as_finished(one, range(trials), executor, trials * how.seconds, how.bytes))
    records, status = zip(*(done[trial] for trial in range(trials)), strict=True)
    mse, lam, entries = np.array(records).swapaxes(0, 1)
    return Simulation(mse, lam, list(status), n, seed, how.lazy, method, model, entries)


def _trial(
    method: Method, model: Model, n: int, steps: int, seed: int, how: Plan, tol: float, trial: int
) -> tuple[Array, Status]:
    x0 = model.prior.sample(n, rng := generator(seed, "signal", trial))
    A = how.matrix(method, model, n, steps, generator(seed, "matrix", trial))
    data = data_for(method, A, model.channel.sample(A @ x0, rng))

    def observe(state: Any) -> dict[str, float]:
        squares = np.square(state.x - x0)
        total = squares.sum()
        entries = total**2 / (squares @ squares) if total > 1e-150 else 0
        return {
            "mse": total / n,
            "lam": getattr(state, "lam", np.nan),
            "entries": entries,
        }

    run = iterate(method, data, method.start(data), steps, tol, observe)
    record = np.array([run.history[name] for name in ("mse", "lam", "entries")], dtype=float)
    if run.status is Status.DIVERGED:
        record[:, -1] = np.inf, np.nan, n
    return np.pad(record, [(0, 0), (0, steps - run.steps)], mode="edge"), run.status
