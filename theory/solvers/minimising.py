"""ADMM on a problem that the user has split into blocks."""

from typing import Any

from theory.algorithms.admm.general import GeneralADMM
from theory.algorithms.admm.splitting import Split
from theory.algorithms.admm.state import ADMMState
from theory.algorithms.loop import Observer, Run, iterate
from theory.base.errors import InputError


def minimise(
    split: Split,
    steps: int = 10_000,
    tol: float = 1e-8,
    start: Any = None,
    u: Any = None,
    observe: Observer | None = None,
    **variant: Any,
) -> Run:
    """Minimise sum f_i(x_i) subject to sum A_i x_i = c. `run.state.blocks` holds every x_i.

    The run stops when its KKT residual is below `tol`. `start` is an earlier run, its state, or
    a list with an array for each block, to which `u` adds the scaled multiplier. The variants are
    rho, adaptive, relaxation, accelerated, order and seed, as for `ADMM`.
    """
    if not isinstance(split, Split):
        raise InputError(f"minimise takes a Split first, not {split!r:.40}")
    method = GeneralADMM(**variant)
    start = start.state if isinstance(start, Run) else start
    if isinstance(start, ADMMState):  # its images, and its schedule, may be another problem's
        state = method.start(split, start.blocks, start.u)._replace(rho=start.rho)
    else:
        state = method.start(split, start, u)

    def record(state: ADMMState) -> dict[str, Any]:
        return {"rho": state.rho, **(observe(state) if observe else {})}

    return iterate(method, split, state, steps, tol, record)
