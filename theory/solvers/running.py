"""Exactly one method on the user's own data."""

import dataclasses
import numbers
from typing import Any

from theory.algorithms.loop import Observer, Run, Status, iterate
from theory.algorithms.method import Method, data_for, needs_of
from theory.matrices.data import Data
from theory.matrices.diagnosis import departures


def run(
    method: Method,
    A: Any,
    y: Any,
    steps: int = 1000,
    tol: float = 1e-12,
    start: Any = None,
    observe: Observer | None = None,
) -> Run:
    """Step `method` on A and y, with no safeguard; `solve` is the one that always ends well.

    `start` is a vector x, or an earlier run or its state to go on from. The history holds the
    residuals, the scalars of the state (AMP's `lam` and `b`), and what `observe(state)` returns.
    """
    data = data_for(method, A, y)

    def record(state: Any) -> dict[str, Any]:
        return {**_scalars(state), **(observe(state) if observe else {})}

    result = iterate(method, data, _first_state(method, data, start), steps, tol, record)
    if result.status is Status.DIVERGED and needs_of(method).independent_entries:
        return dataclasses.replace(result, message=_why_it_diverged(data))
    return result


def _first_state(method: Method, data: Data, start: Any) -> Any:
    state = start.state if isinstance(start, Run) else start
    if not _fields(state):
        return method.start(data, None if start is None else data.estimate(start, "start"))
    fresh = method.start(data, data.estimate(state.x, "start"))
    # Another method's state, or one for other measurements, has only its x to offer.
    return state if type(state) is type(fresh) and _shapes(state) == _shapes(fresh) else fresh


def _fields(state: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(state):
        return {field.name: getattr(state, field.name) for field in dataclasses.fields(state)}
    return state._asdict() if hasattr(state, "_asdict") else {}


def _shapes(state: Any) -> list[tuple[int, ...]]:
    return [getattr(getattr(state, name, None), "shape", ()) for name in ("x", "z")]


def _scalars(state: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in _fields(state).items()
        if isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()
    }


def _why_it_diverged(data: Data) -> str:
    if causes := departures(data.A):
        return f"the iterates grew without bound. {' '.join(causes)} `solve` takes any matrix."
    return (
        "the iterates grew without bound, although A looks like independent N(0, 1/N) entries. "
        "Try a larger lam0 or gamma, or use `solve`."
    )
