"""AMP in single precision, as the quickest way to learn which entries sit on J's kinks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from theory.algorithms.amp import AMP
from theory.matrices.data import Data
from theory.matrices.operator import Products
from theory.models.problem import Problem
from theory.numerics.arithmetic import rms
from theory.solvers.newton import Iterate
from theory.terms.penalty import Penalty

LEAST_SIDE = 50  # below this AMP is neither accurate nor worth its overhead
WIDEST = 0.05  # below this alpha most columns are idle, and a working set is quicker
MOST_STEPS = 300
PATIENCE = 8


class Guess(NamedTuple):
    iterate: Iterate
    kappa: float  # lam |a|^2, for AMP's last lam
    steps: int


def amp_guesses(problem: Problem, marks: Sequence[float]) -> Iterator[Guess]:
    """AMP's iterate as its relative step falls below each mark, or its steadiest if it stalls.

    There are none where the problem or the matrix does not suit AMP.
    """
    A, y, J, square = problem.A, problem.targets, problem.penalty, problem.A.squares.mean()
    suits = problem.least_squares and isinstance(J, Penalty) and y.any()
    if not suits or min(A.shape) < LEAST_SIDE or (problem.gamma and A.alpha < WIDEST):
        return
    variance = float(square / A.alpha)  # of the entries, in units of 1/N
    amp, factor = AMP(J, problem.gamma / variance), variance**-0.5
    # The vectors carry the factor, since a pass over A is what costs.
    scaled = Products(A.shape, lambda x: A.rough @ x * factor, lambda z: A.rough.T @ z * factor)
    data = Data(scaled, factor * y)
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
            yield Guess(Iterate(best.x, nu), best.lam * square, state.t)
