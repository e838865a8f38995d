"""A guess for any matrix and gamma > 0: proximal gradients on the columns that matter."""

from collections.abc import Iterator

import numpy as np

from theory.algorithms.nesterov import momentum
from theory.checks.conditions import Problem, few_values
from theory.numerics.arithmetic import Array

MARKS = (3e-2, 3e-3, 3e-4)  # violations, relative to J's slopes, at which a finish is worth a try
FIRST_SIZE = 200
GROWTH = 1.5
MOST_STEPS = 1500
STEPS_PER_SET = 150


def gradient_guesses(problem: Problem, x: Array) -> Iterator[tuple[Array, int]]:
    """x and the steps so far, at each mark and when Newton's steps become the cheaper way on.

    The working set holds the non-zero entries, and some of those that press hardest to join.
    """
    columns, J = problem.columns, problem.J
    budget, marks = min(50 + min(columns.A.shape), MOST_STEPS), list(MARKS)
    x, steps, bend = np.clip(x, *J.domain), 0, 1.0
    r = problem.y - columns.times(x)
    while steps < budget:
        g, (left, right), used = columns.A.T @ r / problem.gamma, J.subgradient(x), x != 0
        excess, size = np.maximum(left - g, g - right), int(used.sum())
        worst, slope = excess.max(), max(np.abs(g).mean(), np.abs(g) @ used / max(size, 1))
        if worst <= marks[0] * slope:
            yield x, steps
            if not (marks := [mark for mark in marks if mark * slope < worst]):
                return
        size = min(max(FIRST_SIZE, int(GROWTH * size)), len(x))
        urge = np.where(used, np.inf, excess / problem.norms)
        chosen = np.sort(np.argpartition(-urge, size - 1)[:size])
        target = max(0.1 * worst if worst < np.inf else 0, 0.3 * marks[0] * slope)
        allowed, x = min(STEPS_PER_SET, budget - steps), x.copy()
        x[chosen], r, bend, taken = _fista(problem, chosen, x[chosen], r, bend, target, allowed)
        if not np.isfinite(r).all():
            return
        steps += taken
    yield x, steps


def _fista(
    problem: Problem, chosen: Array, x: Array, r: Array, bend: float, target: float, allowed: int
) -> tuple[Array, Array, float, int]:
    """With restarts, and a step for each column. `bend` follows the curvature that is met."""
    A, J, gamma = problem.columns.subset(chosen, rough=True), problem.J, problem.gamma
    lam = few_values(gamma / problem.columns.squares[chosen], apart=2)
    ahead, r_ahead, t, steps, pull = x, r, 1.0, 0, np.array([np.inf])
    while steps < allowed and bend * np.abs(pull).max() > target:
        g, bend, steps = A.T @ r_ahead / gamma, 0.9 * bend, steps + 1
        while True:
            new = J.prox(ahead + lam / bend * g, lam / bend)
            pull, moved = (new - ahead) / lam, A @ (new - ahead)
            if not moved @ moved > gamma * bend * (pull @ (new - ahead)) > 0:
                break
            bend *= 2
        (t, weight), r_new = momentum(1.0 if pull @ (new - x) < 0 else t), r_ahead - moved
        ahead, r_ahead = new + weight * (new - x), r_new + weight * (r_new - r)
        x, r = new, r_new
    return x, r, bend, max(steps, 1)
