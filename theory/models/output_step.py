"""How AMP turns the score g of any loss into its next step, at finite and infinite N.

With the precision P = -<dg/d omega>, the next h is  c x + gain A^T g,  where c = alpha P gain.
That is the square loss's step with 1/P - V in the place of gamma, so one schedule serves both.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import scipy

from theory.base.errors import InputError
from theory.models.bayes import Bayes, ChannelBayes
from theory.models.schedules import Reading, Schedule, bounded
from theory.numerics.arithmetic import Array
from theory.terms.denoiser import Denoiser
from theory.terms.loss import Loss, LossLike, as_loss
from theory.terms.penalty import Penalty

_MOST_GROWTH = 3.0  # of lam in a step, where the precision gives no guidance
_STRAIGHT = 1e-200  # a precision
_FEW_BEND = 0.3  # V P, which is the share of the rows that rest on a kink
_SPAN = 0.3  # of a secant in the logarithm of the size of x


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

    @cache
    def excess(log_V: float) -> float:
        return math.exp(log_V) * precision_at(math.exp(log_V)) - 0.5

    here = math.log(guess)
    stride = 2.0 if (short := excess(here) < 0) else -2.0
    for _ in range(20):
        if (excess(here + stride) < 0) != short:
            return 1.5 * math.exp(scipy.optimize.brentq(excess, here, here + stride, xtol=1e-3))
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
    if isinstance(denoiser, Penalty) and (denoiser.depends_on_lam or not is_level(denoiser)):
        lam = max(denoiser.first_lam(tau, alpha), gain - score.V / alpha)
    return Aim(schedule.first(lam, tau), gain, tau)


def is_level(penalty: Penalty) -> bool:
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
    precision_scaled: Callable[[float], float],
) -> Aim:
    """After step number t, whose denoiser had this mean slope, and would have had `slope_at`.

    `precision_scaled(k)` is the precision if lam and gain had been k times as large.
    """
    noise = math.sqrt(alpha * score.square)
    if not score.precision > _STRAIGHT:  # at every row, or the loss bends downwards
        lam = bounded(_MOST_GROWTH * last.gain)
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
    # Where few rows bend, lam and gain only set the size of x. They then move as one, and by less
    # than the literal step if the precision is steep in that size.
    if schedule.guarded and (few := 1 - score.V * score.precision / _FEW_BEND) > 0:
        steepness = 1 + _elasticity(score.precision, precision_scaled)
        size = last.gain * min((literal / last.gain) ** (1 / steepness), _MOST_GROWTH)
        lam, gain = lam * (size / lam) ** few, gain * (size / gain) ** few
    return Aim(lam, gain, gain * noise)


def _elasticity(precision: float, precision_scaled: Callable[[float], float]) -> float:
    """d log P/d log k, by a secant. None beside a peak, as where x fits the rows closely."""
    below = max(precision_scaled(math.exp(-_SPAN)), _STRAIGHT)
    if below >= precision or precision_scaled(2.0) <= precision:
        return 0.0
    return math.log(precision / below) / _SPAN


def scaled_size(k: float, slope: float, slope_squared: float) -> float:
    """The factor on x and V if h and lam are k times as large: k for l1, and less for ridge."""
    return float(k ** min(slope_squared / slope, 1)) if slope > 0 else 1.0
