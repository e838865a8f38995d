"""How ADMM tunes itself. Reviews thin out and end, so it converges as the plain method does."""

from collections.abc import Callable

import numpy as np

from theory.algorithms.admm.residuals import movement, sizes
from theory.algorithms.admm.single_pass import combine, point_at
from theory.algorithms.admm.splitting import Split
from theory.algorithms.admm.state import ADMMState, Review, matching, undone_unless, with_rho
from theory.numerics.arithmetic import relative

REVIEWS = frozenset(int(14 * 1.15**k) - 12 for k in range(80))  # steps 2, 4, 6, 9, ..., 900,000
# Bounds on |u|/|x|. Rounding errors in the larger spill into the smaller, and x matters most.
LEAST_U, MOST_U = 1e-7, 30


def recorded(state: ADMMState) -> ADMMState:
    review = state.review
    total = combine(np.add, review.total, state.point) if review.steps else state.point
    return state._replace(review=review._replace(total=total, steps=review.steps + 1))


def restarted_at_mean(
    split: Split, state: ADMMState, advance: Callable[[ADMMState], ADMMState]
) -> ADMMState:
    """Near a linear program ADMM spirals in very slowly, and the mean of a turn is its centre."""
    if (steps := state.review.steps) < 4 or not split.convex:
        return state
    blocks, _, u = state.review.total
    mean = point_at(split, [block / steps for block in blocks], u / steps)
    trial = advance(state._replace(point=mean))
    trial = trial._replace(progress=trial.progress._replace(steps=state.progress.steps))
    return undone_unless(trial.progress.errors.total < state.progress.errors.total, trial, state)


def retuned(split: Split, state: ADMMState) -> ADMMState:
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
