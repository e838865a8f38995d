"""How AMP turns the score g of any loss into its next step, at finite and infinite N.

With the precision P = -<dg/d omega>, the next h is  c x + gain A^T g,  where c = alpha P gain.
That is the square loss's step with 1/P - V in the place of gamma, so one schedule serves both.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from scipy import optimize

from theory.base.errors import InputError
from theory.models.bayes import Bayes, ChannelBayes
from theory.models.schedules import Reading, Schedule, bounded
from theory.numerics.arithmetic import Array
from theory.terms.denoiser import Denoiser
from theory.terms.loss import Loss, LossLike, as_loss
from theory.terms.penalty import Penalty

_MOST_GROWTH = 3.0  # of lam in a step, where the precision gives no guidance


class Score(NamedTuple):
    """Means over the rows, of g at the variance V."""

    V: float
    precision: float
    square: float


class Aim(NamedTuple):
    """For the next step: its threshold, the multiple of A^T g in its h, and the noise there."""

    lam: float
    gain: float
    tau: float


def as_output(loss: LossLike | ChannelBayes) -> Loss | ChannelBayes | None:
    """What reads y: a loss, or the posterior under a channel. None is the square loss."""
    if isinstance(loss, Bayes):
        raise InputError("loss takes Bayes(channel); Bayes(prior) stands in place of the penalty")
    if isinstance(loss, ChannelBayes):
        return loss
    return None if (loss := as_loss(loss)).is_square else loss


def scorer(loss: Any, gamma: float, y: Array) -> Any:
    """The object whose `score` gives g for these responses."""
    return loss.on(y).over(gamma) if isinstance(loss, Loss) else loss.on(y)


def first_variance(
    denoiser: Denoiser, power: float, guess: float, precision_at: Callable[[float], float]
) -> float:
    """V for a start of this power. A prior knows it; otherwise the loss is made to bend.

    A small V leaves a piecewise-linear loss straight, with no precision, and a large one heeds
    outliers as the square loss does. Between them, the prox of half of the rows moves.
    """
    if isinstance(denoiser, Bayes):
        return max(denoiser.prior.power - power, 1e-3 * denoiser.prior.power)

    def excess(log_V: float) -> float:
        return math.exp(log_V) * precision_at(math.exp(log_V)) - 0.5

    here = math.log(guess)
    stride = 2.0 if (short := excess(here) < 0) else -2.0
    for _ in range(20):
        if (excess(here + stride) < 0) != short:
            return 1.5 * math.exp(optimize.brentq(excess, here, here + stride, xtol=1e-3))
        here += stride
    return guess


def first_aim(schedule: Schedule, denoiser: Denoiser, alpha: float, score: Score) -> Aim:
    if not 0 < score.square < math.inf:
        raise InputError(
            "the loss gives no direction at the start, as on an even channel at x = 0; "
            "start from an x that overlaps the signal (overlap=, or start= in `run`)"
        )
    gain = 1 / (alpha * (score.precision if score.precision > 0 else score.square))
    tau, lam = gain * math.sqrt(alpha * score.square), gain
    if isinstance(denoiser, Penalty) and (denoiser.depends_on_lam or not _is_level(denoiser)):
        lam = max(denoiser.first_lam(tau, alpha), gain - score.V / alpha)
    return Aim(schedule.first(lam, tau), gain, tau)


def _is_level(penalty: Penalty) -> bool:
    """It is 0, or a constraint, which says nothing about the scale of lam."""
    return penalty.convex and penalty.minimisers == penalty.domain


def next_aim(
    schedule: Schedule,
    t: int,
    last: Aim,
    alpha: float,
    score: Score,
    slope: float,
    slope_at: Callable[[float], float],
) -> Aim:
    """After step number t, whose denoiser had this mean slope, and would have had `slope_at`."""
    noise = math.sqrt(alpha * score.square)
    if not score.precision > 1e-200:  # the loss is straight at every row, or bends downwards
        lam = bounded(_MOST_GROWTH * last.lam)
        return Aim(lam, lam, lam * noise)
    literal, gamma = 1 / (alpha * score.precision), 1 / score.precision - score.V

    def growth_at(lam: float) -> float:
        return (slope_at(lam) + gamma / lam) / alpha

    contraction = min(literal * noise / last.tau, _MOST_GROWTH) if last.tau else 1.0
    now = Reading(t, last.lam, literal * noise, literal / last.lam, growth_at, contraction, slope)
    lam = schedule.next(now)
    # Far above lam the literal gain would throw x out, so it gives way to lam itself.
    ratio = literal / lam
    gain = literal if ratio <= _MOST_GROWTH else lam * max(_MOST_GROWTH**2 / ratio, 1)
    return Aim(lam, gain, gain * noise)
