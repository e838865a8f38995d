"""ADMM for  min sum f_i(x_i)  subject to  sum A_i x_i = c,  with its variants as options."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from theory.algorithms.admm.residuals import errors, sizes
from theory.algorithms.admm.single_pass import point_at, take_pass
from theory.algorithms.admm.splitting import Split
from theory.algorithms.admm.state import ADMMState, Momentum, Progress, Review, matching, with_rho
from theory.algorithms.admm.tuning import Step, with_momentum, with_reviews
from theory.base import inputs
from theory.base.errors import InputError
from theory.numerics.arithmetic import Array, Number

RELAXATION = 1.6


@dataclass(frozen=True)
class GeneralADMM:
    """A given `rho` means the plain method. Left out, rho adapts, the steps are over-relaxed, and
    the run restarts from the mean of its recent points whenever that is nearer a fixed point.

    `adaptive=True` makes a given rho the first value. `relaxation` lies in (0, 2], where 2 is
    Peaceman-Rachford. `accelerated` adds Nesterov's momentum, and restarts it when a step fails to
    contract. `order` is "cyclic" or "random": the default is random for more than two blocks.
    """

    rho: float | None = None
    _: KW_ONLY
    adaptive: bool | None = None
    relaxation: float | None = None
    accelerated: bool = False
    order: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {"seed": inputs.count("seed", self.seed, least=0)}
        for name in ("rho", "relaxation"):
            if getattr(self, name) is not None:
                checked[name] = inputs.positive(name, getattr(self, name))
        if checked.get("relaxation", 1) > 2:
            raise InputError(f"relaxation must be at most 2, not {self.relaxation}")
        if self.order is not None:
            checked["order"] = inputs.choice("order", self.order, ("cyclic", "random"))
        usual = self.adaptive is None or bool(self.adaptive) == (self.rho is None)
        vars(self).update(checked, adaptive=None if usual else bool(self.adaptive))

    @property
    def adapts(self) -> bool:
        return self.rho is None if self.adaptive is None else self.adaptive

    def split(self, problem: Any) -> Split:
        return problem

    def start(self, problem: Any, x: Any = None, u: Any = None) -> ADMMState:
        """The state at `x`, a list with an array for each block, and the scaled multiplier u."""
        split = self.split(problem)
        blocks = split.zeros() if x is None else split.checked_blocks(x)
        return self._state_at(split, blocks, split.checked_multiplier(u), self._safe(split, 1.0))

    def _safe(self, split: Split, guess: Number) -> Number:
        """The given rho, or else the guess, raised until every prox exists."""
        return self.rho or matching(split.c, np.maximum(guess, 2 * split.least_rho))

    def _state_at(self, split: Split, blocks: list[Array], u: Array, rho: Number) -> ADMMState:
        if len(blocks) > 2 and (self.relaxation not in (None, 1) or self.accelerated):
            raise InputError("relaxation and acceleration are for two blocks, and there are more")
        if np.any(rho <= split.least_rho):
            raise InputError(f"this penalty has no prox unless rho exceeds {split.least_rho:g}")
        point = point_at(split, blocks, u)
        tuning = Review(point, point), Momentum(point)
        return ADMMState(split.solution(blocks), rho, point, Progress(), *tuning)

    def step(self, problem: Any, state: ADMMState) -> ADMMState:
        """The plain step, inside whatever tunes it."""
        split = self.split(problem)
        step: Step = partial(self._plain_step, split)
        if self.accelerated:
            step = partial(with_momentum, step, split)
        if self.adapts:
            restarts = self.rho is None and not self.accelerated
            return with_reviews(step, split, state, restarts)
        stale = self.rho and np.any(state.rho != self.rho)  # the state of another run
        return step(with_rho(state, self.rho) if stale else state)

    def residuals(self, problem: Any, old: ADMMState, new: ADMMState) -> dict[str, Number]:
        """Feasibility, stationarity, and the two together, which are the KKT conditions."""
        primal, dual, _ = new.progress.errors
        return {"primal": primal, "dual": dual, "kkt": np.hypot(primal, dual)}

    def _plain_step(self, split: Split, state: ADMMState) -> ADMMState:
        steps, _, first = state.progress
        order, relaxation = self._order(split, steps), self._relaxation(split)
        point, targets = take_pass(split, state.point, state.rho, relaxation, order)
        if not np.all(first):
            first = first + (first == 0) * sum(sizes(split, point))
        progress = Progress(steps + 1, errors(split, state.point, point, targets, first), first)
        return state._replace(x=split.solution(point.blocks), point=point, progress=progress)

    def _relaxation(self, split: Split) -> float:
        helps = split.convex and len(split.blocks) == 2 and self.order != "random"
        tuned = helps and self.rho is None and not self.accelerated
        return self.relaxation or (RELAXATION if tuned else 1.0)

    def _order(self, split: Split, steps: int) -> Sequence[int]:
        count = len(split.blocks)
        if self.order == "cyclic" or (self.order is None and count == 2):
            return range(count)
        return np.random.default_rng([self.seed, steps]).permutation(count).tolist()
