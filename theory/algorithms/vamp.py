"""Vector AMP (Rangan, Schniter and Fletcher, arXiv:1610.03082)."""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from theory.algorithms.amp import threshold_residual
from theory.base import inputs
from theory.matrices.data import Data
from theory.models.bayes import Bayes, as_denoiser
from theory.models.extrinsic import clipped_slope, first_variances, lam_after, variance_ratio
from theory.models.schedules import Given, Reading, Schedule, bounded, make_schedule
from theory.numerics.arithmetic import Array, Number, clip, like, relative, rms
from theory.terms.denoiser import Denoiser


class VAMPState(NamedTuple):
    x: Array
    h: Array  # what was denoised to give x
    ahead: Array  # the next h
    lam: Number  # for the next step
    tau: Number  # roughly the noise in the next h
    t: int
    scale: Number


@dataclass(frozen=True, init=False)
class VAMP:
    """AMP for any rotationally invariant matrix, at the price of a linear solve in each step.

        x = eta(h; lam)                  a = <eta'(h; lam)>
        r = (x - a h)/(1 - a)            chi = lam a/(1 - a)
        v = argmin |y - A v|^2/gamma + |v - r|^2/chi        l = 1 - <dv/dr>
        h <- r + (v - r)/l               lam <- chi (1 - l)/l

    `schedule="bp"` is this literal rule for lam, and "stable", the default for a penalty, damps
    it where needed. For Bayes, `gamma` is the noise variance; left out, it is the model's.
    With `frozen=lam` both variances stay at lam and a = l = 1/2: Peaceman-Rachford splitting.
    """

    denoiser: Denoiser
    gamma: float
    schedule: Schedule
    frozen: bool
    takes_noise_from_model: bool

    def __init__(
        self,
        penalty: Any,
        gamma: float | None = None,
        schedule: str | None = None,
        lam0: float | None = None,
        frozen: float | None = None,
    ) -> None:
        denoiser = as_denoiser(penalty)
        bayes, weight = isinstance(denoiser, Bayes), inputs.non_negative("gamma", gamma or 0)
        name = inputs.choice(
            "schedule", schedule or ("bp" if bayes else "stable"), ("stable", "bp")
        )
        rule = make_schedule(name, denoiser, weight, lam0, None)
        vars(self).update(
            denoiser=denoiser,
            gamma=weight,
            schedule=rule if frozen is None else Given((inputs.positive("frozen", frozen),)),
            frozen=frozen is not None,
            takes_noise_from_model=bayes and gamma is None,
        )

    def with_gamma(self, gamma: float) -> "VAMP":
        other = copy.copy(self)
        vars(other).update(gamma=gamma, takes_noise_from_model=False)
        return other

    def start(self, data: Data, x: Array | None = None) -> VAMPState:
        A, (x, z) = data.A, data.at_start(x)
        tau = rms(z) / A.alpha**0.5
        chi, lam = first_variances(
            self.denoiser, self.schedule, tau, A.alpha, self.gamma, A.leverage
        )
        ahead, tau, _ = self._linear_step(data, x, z, lam if self.frozen else chi)
        return VAMPState(x, x, ahead, lam, tau, 0, np.maximum(rms(ahead), rms(x)))

    def step(self, data: Data, state: VAMPState) -> VAMPState:
        h, lam = state.ahead, state.lam
        x, a = self.denoiser.denoise(h, lam, state.tau)
        a = 0.5 if self.frozen else clipped_slope(a)
        r, chi = x + like(x, variance_ratio(a)) * (x - h), bounded(lam * variance_ratio(a))
        ahead, tau, leverage = self._linear_step(data, r, data.y - data.A @ r, chi)

        def growth_at(other: Number) -> Number:
            chi = bounded(
                other * variance_ratio(clipped_slope(self.denoiser.mean_slope(h, other, state.tau)))
            )
            return lam_after(chi, data.A.leverage(self.gamma / chi)) / other

        now = Reading(state.t + 1, lam, tau, lam_after(chi, leverage) / lam, growth_at)
        return VAMPState(x, h, ahead, self.schedule.next(now), tau, now.t, state.scale)

    def _linear_step(
        self, data: Data, r: Array, z: Array, chi: Number
    ) -> tuple[Array, Number, Number]:
        leverage = 0.5 if self.frozen else bounded(data.A.leverage(self.gamma / chi))
        move = data.A.ridge_solve(z, self.gamma / chi) / like(r, leverage)
        return r + move, rms(move) * clip(1 - leverage, 0.05, 1) ** 0.5, leverage

    def residuals(self, data: Data, old: VAMPState, new: VAMPState) -> dict[str, Number]:
        return {
            "x": relative(rms(new.x - old.x), np.maximum(rms(new.h), rms(new.x))),
            "h": relative(rms(new.ahead - old.ahead), new.scale),
            "lam": threshold_residual(old, new),
        }
