"""How VAMP passes a variance from one half of its step to the other, at finite and infinite N."""

from collections.abc import Callable

from theory.models.bayes import Bayes
from theory.models.schedules import Schedule, bounded, first_lam
from theory.numerics.arithmetic import FLOAT, Arithmetic, Number, clip
from theory.terms.denoiser import Denoiser

_MARGIN = 1e-9


def clipped_slope(slope: Number) -> Number:
    """A mean slope, kept from 0 and 1, where the message that it scales would not be finite."""
    return clip(slope, _MARGIN, 1 - _MARGIN)


def variance_ratio(slope: Number) -> Number:
    """The variance of the extrinsic message over that of the incoming one."""
    return slope / (1 - slope)


def lam_after(chi: Number, leverage: Number) -> Number:
    """The threshold that follows a linear step with variance chi."""
    return bounded(chi * (1 - leverage) / leverage)


def first_variances(
    denoiser: Denoiser,
    schedule: Schedule,
    tau: Number,
    alpha: Number,
    gamma: Number,
    leverage: Callable[[Number], Number],
    arithmetic: Arithmetic = FLOAT,
) -> tuple[Number, Number]:
    """chi for the first linear step, and lam for the first denoising."""
    if isinstance(denoiser, Bayes) and schedule.lam0 is None:
        chi = bounded(denoiser.prior.second_moment(arithmetic) + 0 * tau)
        return chi, lam_after(chi, leverage(gamma / chi))
    lam = first_lam(schedule, denoiser, tau, alpha, gamma, arithmetic)
    return alpha * lam, lam
