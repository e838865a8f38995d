"""Many instances that share a matrix, run as columns of one product and dropped as they end."""

import enum
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from theory.algorithms.loop import DIVERGED_RESIDUAL
from theory.algorithms.relaxed_bp import RelaxedBP
from theory.matrices.data import Data
from theory.numerics.arithmetic import Array, relative, rms
from theory.studies.early_stopping import Progress
from theory.studies.theories import denoiser_of, has_trajectory
from theory.terms.penalty import Penalty

RECOVERED_ERROR = 1e-8  # of the signal's power

_REVIEW_EVERY = 10


class Outcome(enum.StrEnum):
    RECOVERED = "recovered"
    SETTLED = "settled"  # at rest with an error, or too slow to recover in the steps left
    UNFINISHED = "unfinished"
    DIVERGED = "diverged"


class Until(enum.Enum):
    """How long a run goes on, within its steps."""

    DECIDED = enum.auto()  # it has recovered, or cannot; float32 will do for that
    RECOVERED = enum.auto()  # or at rest
    AT_REST = enum.auto()  # since its error is wanted, however small


class Trial(NamedTuple):
    mse: float
    outcome: Outcome
    steps: int


def run_batch(
    method: Any, data: Data, signals: Array, powers: Array, steps: int, until: Until
) -> list[Trial]:
    """One trial for each column."""
    progress, denoiser, give_up = None, denoiser_of(method), until is Until.DECIDED
    if give_up and has_trajectory(method) and _has_convex_objective(denoiser):
        progress = Progress(denoiser, signals, RECOVERED_ERROR, steps)
    if isinstance(method, RelaxedBP):
        method = _ColumnByColumn(method)
    live, state, ended = np.arange(len(powers)), method.start(data), dict[int, Trial]()
    for t in range(1, steps + 1):
        with np.errstate(all="ignore"):
            old, state = state, method.step(data, state)
            mse = rms(state.x - signals).astype(float) ** 2
            error, settled = relative(mse, powers[live]), np.zeros(len(live), dtype=bool)
            if progress:
                progress.record(live, state.x, error)
            if t % _REVIEW_EVERY == 0:
                moving = np.max(list(method.residuals(data, old, state).values()), axis=0)
                settled = moving < (1e-5 * np.sqrt(error) if give_up else 1e-13)
                settled |= progress.hopeless(live, data.A) if progress else False
        reasons = [error < RECOVERED_ERROR, ~(error < DIVERGED_RESIDUAL**2), settled]
        enough = reasons[0] & (until is not Until.AT_REST)
        if not (done := enough | reasons[1] | settled | (t == steps)).any():
            continue
        for i in np.flatnonzero(done):
            outcomes = zip(
                (Outcome.RECOVERED, Outcome.DIVERGED, Outcome.SETTLED), reasons, strict=True
            )
            outcome = next((name for name, holds in outcomes if holds[i]), Outcome.UNFINISHED)
            ended[live[i]] = Trial(
                np.inf if outcome is Outcome.DIVERGED else float(mse[i]), outcome, t
            )
        if done.all():
            break
        live, signals, state = (_columns(whole, ~done) for whole in (live, signals, state))
        data = Data(data.A, _columns(data.y, ~done))
        if progress:
            progress.keep(~done)
    return [ended[i] for i in range(len(powers))]


def _has_convex_objective(denoiser: Any) -> TypeGuard[Penalty]:
    return isinstance(denoiser, Penalty) and denoiser.convex and not denoiser.depends_on_lam


def _columns(value: Any, keep: Array) -> Any:
    """A state, or any part of one, with only these columns of the batch."""
    if isinstance(value, np.ndarray):
        return value.T[keep].T if value.shape[-1:] == keep.shape else value
    if isinstance(value, tuple | list):
        parts = [_columns(part, keep) for part in value]
        return value._make(parts) if hasattr(value, "_make") else type(value)(parts)
    return value


class _Columns(NamedTuple):
    x: Array
    each: Array  # of states


class _ColumnByColumn(NamedTuple):
    """The batch interface for a method that takes one instance at a time."""

    method: Any

    def start(self, data: Data) -> _Columns:
        return self._gathered([self.method.start(Data(data.A, y)) for y in data.y.T])

    def step(self, data: Data, state: _Columns) -> _Columns:
        columns = zip(data.y.T, state.each, strict=True)
        return self._gathered([self.method.step(Data(data.A, y), one) for y, one in columns])

    def residuals(self, data: Data, old: _Columns, new: _Columns) -> dict[str, Array]:
        columns = zip(data.y.T, old.each, new.each, strict=True)
        found = [self.method.residuals(Data(data.A, y), *pair) for y, *pair in columns]
        return {"largest": np.array([max(each.values()) for each in found])}

    def _gathered(self, states: list[Any]) -> _Columns:
        return _Columns(np.array([s.x for s in states]).T, np.fromiter(states, dtype=object))
