"""Self-tuning ADMM in stages, with a look at the certificate after each."""

from collections.abc import Iterator

from theory.algorithms.admm.general import RELAXATION, GeneralADMM
from theory.algorithms.admm.splitting import Split
from theory.algorithms.admm.state import ADMMState
from theory.algorithms.loop import Status, iterate
from theory.base.progress import progress_bar
from theory.numerics.arithmetic import TINY


def stages(split: Split, rho: float, steps: int, first: int) -> Iterator[ADMMState]:
    """The state after ever longer stages, until `steps` are spent or the run stands still."""
    method = GeneralADMM(rho=rho, adaptive=True, relaxation=RELAXATION)
    state, taken = method.start(split), 0
    with progress_bar(desc="ADMM", unit=" steps") as bar:
        while taken < steps:
            run = iterate(method, split, state, min(max(first, taken // 2), steps - taken), TINY)
            state, taken = run.state, taken + run.steps
            bar.update(run.steps)
            yield state
            if run.status is not Status.UNFINISHED:
                return
