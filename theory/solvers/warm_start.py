"""AMP in single precision, as the quickest way to learn which entries sit on J's kinks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from theory.algorithms.amp import AMP
from theory.checks.conditions import Problem
from theory.matrices.data import Data
from theory.matrices.operator import Operator
from theory.numerics.arithmetic import Array, rms
from theory.solvers.newton import Point

LEAST_SIDE = 50  # below this AMP is neither accurate nor worth its overhead
WIDEST = 0.05  # below this alpha most columns are idle, and a working set is quicker
MOST_STEPS = 300
PATIENCE = 8


class Guess(NamedTuple):
    point: Point
    weight: float  # lam |a|^2, for AMP's last lam
    steps: int


def amp_guesses(problem: Problem, marks: Sequence[float]) -> Iterator[Guess]:
    """AMP's iterate as its relative step falls below each mark, or its steadiest if it stalls.

    There are none where the matrix does not suit AMP.
    """
    A, square = problem.columns.A, problem.columns.squares.mean()
    if min(A.shape) < LEAST_SIDE or not problem.y.any() or (problem.gamma and A.alpha < WIDEST):
        return
    variance = float(square / A.alpha)  # of the entries, in units of 1/N
    amp, factor = AMP(problem.J, problem.gamma / variance), variance**-0.5
    data = Data(_Scaled(problem.columns.rough, factor), factor * problem.y)
    state = best = amp.start(data)
    least, first_tau = np.inf, state.tau
    for mark in marks:
        before = best
        while least > mark and state.t < min(MOST_STEPS, best.t + PATIENCE + best.t // 4):
            old, state = state, amp.step(data, state)
            if not state.tau < 3 * first_tau:
                return
            if (change := rms(state.x - old.x) / (rms(state.x) or np.nan)) < least:
                best, least = state, change
        if least < 0.05 and best is not before:
            nu = best.z * factor / (A.alpha * best.lam)
            yield Guess(Point(best.x, nu), best.lam * square, state.t)


class _Scaled(Operator):
    """factor A. The vectors carry the factor, since a pass over A is what costs."""

    def __init__(self, A: Operator, factor: float) -> None:
        self.A, self.factor, self.shape = A, factor, A.shape

    def __matmul__(self, x: Array) -> Array:
        return self.A @ x * self.factor

    def transposed_times(self, z: Array) -> Array:
        return self.A.transposed_times(z) * self.factor
