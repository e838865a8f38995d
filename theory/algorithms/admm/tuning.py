"""How ADMM tunes itself. Reviews thin out and end, so it converges as the plain method does."""

from collections.abc import Callable

import numpy as np

from theory.algorithms.admm.residuals import movement, sizes
from theory.algorithms.admm.single_pass import combine, point_at
from theory.algorithms.admm.splitting import Split
from theory.algorithms.admm.state import (
    ADMMState,
    Momentum,
    Review,
    either,
    matching,
    undone_unless,
    with_rho,
)
from theory.algorithms.nesterov import momentum
from theory.numerics.arithmetic import relative

REVIEWS = frozenset(int(14 * 1.15**k) - 12 for k in range(80))  # steps 2, 4, 6, 9, ..., 900,000
# Bounds on |u|/|x|. Rounding errors in the larger spill into the smaller, and x matters most.
LEAST_U, MOST_U = 1e-7, 30

Step = Callable[[ADMMState], ADMMState]


def with_momentum(step: Step, split: Split, state: ADMMState) -> ADMMState:
    """Step from a point ahead. If that moves no less than the last step did, take it back."""
    previous, t, last_moved = state.momentum
    t_next, weight = (matching(split.c, value) for value in momentum(t))
    ahead = combine(lambda a, b: a + weight * (a - b), state.point, previous)
    new = step(state._replace(point=ahead))
    moved = np.hypot(*movement(split, ahead, new.point))
    good = (weight == 0) | (moved < 0.999 * last_moved)
    after = Momentum(state.point, either(good, t_next, 1.0), either(good, moved, last_moved))
    return undone_unless(good, new, state)._replace(momentum=after)


def with_reviews(step: Step, split: Split, state: ADMMState, restarts: bool) -> ADMMState:
    """Step, after a review of rho and of the recent mean if one is due."""
    if state.progress.steps in REVIEWS and state.review.steps:
        state = _retuned(split, _restarted_at_mean(step, split, state) if restarts else state)
    state = step(state)
    review = state.review
    total = combine(np.add, review.total, state.point) if review.steps else state.point
    return state._replace(review=review._replace(total=total, steps=review.steps + 1))


def _restarted_at_mean(step: Step, split: Split, state: ADMMState) -> ADMMState:
    """Near a linear program ADMM spirals in very slowly, and the mean of a turn is its centre."""
    if (steps := state.review.steps) < 4 or not split.convex:
        return state
    blocks, _, u = state.review.total
    mean = point_at(split, [block / steps for block in blocks], u / steps)
    trial = step(state._replace(point=mean))
    trial = trial._replace(progress=trial.progress._replace(steps=state.progress.steps))
    return undone_unless(trial.progress.errors.total < state.progress.errors.total, trial, state)


def _retuned(split: Split, state: ADMMState) -> ADMMState:
    """Move rho towards the value at which the blocks and u travel equally far.

    A nonconvex run is left alone while it gains. If it stalls, it is either creeping along a line,
    which the same balance cures, or hopping about, which only a larger rho does.
    """
    last, error = state.review, state.progress.errors.total
    blocks_moved, u_moved = movement(split, last.point, state.point)
    factor = np.clip(relative(u_moved, blocks_moved + 1e-3 * u_moved), 1e-2, 1e2) ** 0.5
    if not split.convex:
        creeping = np.hypot(blocks_moved, u_moved) > 0.7 * last.steps * error
        stalled = error > np.where(creeping, 0.3, 0.95) * last.error
        factor = np.where(stalled, np.where(creeping, np.clip(factor, 1 / 1.5, 1.5), 2), 1)
    terms, multiplier = sizes(split, state.point)
    rises = (factor > 1.2) & (multiplier > LEAST_U * terms)
    falls = (factor < 1 / 1.2) & (multiplier < MOST_U * terms)
    falls &= factor * state.rho > 2 * split.least_rho
    if np.any(changes := (rises | falls) & (error > 0)):
        state = with_rho(state, matching(split.c, state.rho * np.where(changes, factor, 1)))
    return state._replace(review=Review(state.point, state.point, error))
