"""ADMM whose first steps each have a rho and a threshold of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from theory.algorithms.admm.method import ADMM
from theory.algorithms.admm.splitting import Block, Split
from theory.algorithms.admm.state import ADMMState, with_rho
from theory.algorithms.loop import iterate
from theory.algorithms.method import Theory
from theory.base import inputs
from theory.matrices.data import Data
from theory.numerics.arithmetic import Array


@dataclass(frozen=True, init=False)
class UnrolledADMM(ADMM):
    """Step t uses `rhos[t]`, and `thresholds[t]` in place of 1/rho.

    Later steps are plain ones at the last rho, so a long run still ends at the minimiser.
    """

    rhos: tuple[float, ...] = ()
    thresholds: tuple[float, ...] = ()

    theory = Theory("end point")

    def __init__(self, penalty: Any, gamma: float, rhos: Any, thresholds: Any) -> None:
        rhos = inputs.vector("rhos", rhos)
        thresholds = inputs.vector("thresholds", thresholds, len(rhos), f"rhos has {len(rhos)}")
        for name, values in (("rhos", rhos), ("thresholds", thresholds)):
            vars(self)[name] = tuple(inputs.positive(name, value) for value in values)
        super().__init__(penalty, gamma, self.rhos[-1])

    def step(self, problem: Data, state: ADMMState) -> ADMMState:
        if (t := state.progress.steps) >= len(self.rhos):
            return super().step(problem, state)
        plain = self.split(problem)
        shrink = Block(lambda h, _: self.penalty.prox(h, self.thresholds[t]), -1)
        return self._plain_step(
            Split([plain.blocks[0], shrink], plain.c), with_rho(state, self.rhos[t])
        )

    def trajectory(self, data: Data) -> list[ADMMState]:
        """The states up to the last fitted step. A run that has diverged stays where it is."""
        states: list[ADMMState] = []

        def keep(state: ADMMState) -> dict[str, float]:
            states.append(state)
            return {}

        iterate(self, data, self.start(data), len(self.rhos), 0, keep)
        return states + states[-1:] * (len(self.rhos) + 1 - len(states))

    def error_and_gradient(self, data: Data, truth: Array) -> tuple[float, Array]:
        """The final squared error, and its derivatives by log rhos and then by log thresholds.

        The chain rule runs backwards through the steps; `by_z` is the derivative by z, and so on.
        """
        A, states = data.A, self.trajectory(data)
        error, (by_rho, by_threshold) = states[-1].z - truth, np.zeros((2, len(self.rhos)))
        by_z, by_u = 2 * error, 0 * error
        for t in reversed(range(len(self.rhos))):
            old, new = with_rho(states[t], self.rhos[t]), states[t + 1]
            through_prox = (by_z - by_u) * self.penalty.slope(new.z + new.u, self.thresholds[t])
            by_threshold[t] = -np.vdot(through_prox, new.u)
            by_x = by_u + through_prox
            by_z = by_x - A.ridge_solve(A @ by_x, self.gamma * new.rho)
            by_rescaling = np.vdot(by_x - by_z, old.u)  # zero at t = 0, where u is
            by_rho[t] -= by_rescaling + np.vdot(by_z, new.blocks[0] - old.z + old.u)
            by_rho[t - 1] += by_rescaling
            by_u = (by_x - by_z) * (states[t].rho / new.rho)
        return float(np.vdot(error, error)), np.concatenate([by_rho, by_threshold])
