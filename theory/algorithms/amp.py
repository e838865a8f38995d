"""Approximate message passing."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from theory.algorithms.method import Needs, Theory
from theory.base import inputs
from theory.base.errors import InputError
from theory.base.threads import cached_property
from theory.matrices.data import Data
from theory.models import schedules
from theory.models.bayes import Bayes, as_denoiser
from theory.models.schedules import Reading, Schedule, first_lam, make_schedule
from theory.numerics.arithmetic import Array, Number, clip, like, relative, rms
from theory.terms.denoiser import Denoiser
from theory.terms.term import Weighted

DAMPING = 0.2  # makes room for a norm 12% beyond the edge
REVERSAL = 0.75  # minus a cosine. As N -> infinity, even a chaotic run stays below 1/2


class AMPState(NamedTuple):
    x: Array
    z: Array
    h: Array  # what was denoised to give x
    lam: Number  # for the next step
    b: Number
    tau: Number  # the estimated noise in the next h
    t: int
    scale: Number  # the size of the data, against which z is judged
    dz: Array  # the last step of z
    damping: Number  # the share of the last h that is kept


@dataclass(frozen=True)
class AMP:
    """AMP for a matrix with independent entries of mean 0 and variance 1/N.

        h = x + A^T z/alpha
        x <- eta(h; lam)
        b = <eta'(h; lam)>/alpha
        z <- y - A x + b z
        lam <- by the schedule

    `penalty` is a Penalty, its formula, or Bayes(prior). `schedule` is one of

        "stable"         the default for a penalty: the fixed points of "bp", damped where needed
        "bp"             lam <- b lam + gamma/alpha, from `lam0`
        "fixed"          lam = `lam0`
        "proportional"   lam = `kappa` tau, where tau^2 = |z|^2/(M alpha)
        "matched"        lam = tau^2, the default for Bayes
        a sequence       these values in turn

    Under "stable", a finite run that starts to oscillate keeps a share of its last h from then on.
    """

    penalty: Any
    gamma: float = 0.0
    schedule: Any = None
    lam0: float | None = None
    kappa: float | None = None
    onsager: bool = True

    needs = Needs(independent_entries=True, single_instance=False, rows=False)

    def __post_init__(self) -> None:
        penalty, gamma = unweighted(self.penalty), inputs.non_negative("gamma", self.gamma)
        vars(self).update(penalty=penalty, gamma=gamma, onsager=bool(self.onsager))
        vars(self).update(
            schedule_arguments(self.rule, "matched" if isinstance(penalty, Bayes) else "stable")
        )

    @cached_property
    def rule(self) -> Schedule:
        return make_schedule(self.schedule, self.penalty, self.gamma, self.lam0, self.kappa)

    @property
    def theory(self) -> Theory:
        refusal = (
            "without the Onsager term h - x0 is not Gaussian, and no state evolution holds; "
            "predict AMP with onsager=True, and compare these trials with that"
        )
        return Theory("amp", self.rule, refusal="" if self.onsager else refusal)

    def start(self, data: Data, x: Array | None = None) -> AMPState:
        x, z = data.at_start(x)
        tau = rms(z) / data.A.alpha**0.5
        lam = first_lam(self.rule, self.penalty, tau, data.A.alpha, self.gamma)
        return AMPState(
            x, z, x, lam, 0 * tau, tau, 0, np.maximum(rms(data.y), rms(z)), 0 * z, 0 * tau
        )

    def step(self, data: Data, state: AMPState) -> AMPState:
        A, y, alpha = data.A, data.y, data.A.alpha
        h = state.x + A.T @ (state.z / alpha)
        if np.any(state.damping):
            h += like(h, state.damping) * (state.h - h)
        x, slope = self.penalty.denoise(h, state.lam, state.tau)
        b = slope / alpha
        z = y - A @ x
        if self.onsager:
            z = z + like(z, b) * state.z
        tau = rms(z) / alpha**0.5

        def growth_at(lam: Number) -> Number:
            return (self.penalty.mean_slope(h, lam, state.tau) + self.gamma / lam) / alpha

        growth = b + self.gamma / (alpha * state.lam)
        now = Reading(
            state.t + 1, state.lam, tau, growth, growth_at, relative(tau, state.tau), slope
        )
        lam = self.rule.next(now)
        dz = z - state.z
        return AMPState(x, z, h, lam, b, tau, now.t, state.scale, dz, self._damping(state, dz))

    def _damping(self, old: AMPState, dz: Array) -> Number:
        """AMP is stable while the active columns have the norm that they have as N -> infinity.

        A finite matrix can lie just beyond. The steps of z then reverse, and do not shrink.
        """
        if not (self.onsager and self.rule.guarded):
            return old.damping
        now, before, overlap = (
            np.vecdot(a.T, b.T) for a, b in [(dz, dz), (old.dz, old.dz), (dz, old.dz)]
        )
        oscillates = (now > 0.9 * before) & (overlap < -REVERSAL * now**0.5 * before**0.5)
        return clip(old.damping + DAMPING * oscillates, 0, 2 * DAMPING)

    def residuals(self, data: Data, old: AMPState, new: AMPState) -> dict[str, Number]:
        return {
            "x": relative(rms(new.x - old.x), np.maximum(rms(new.h), rms(new.x))),
            "z": relative(rms(new.dz), new.scale),
            "lam": threshold_residual(old, new) + (new.t < self.rule.varies_until),
        }


def unweighted(penalty: object) -> Denoiser:
    require_unweighted(penalty)
    return as_denoiser(penalty)


def require_unweighted(penalty: object) -> None:
    if isinstance(penalty, Weighted):
        raise InputError(
            "message passing, its theory and its simulations treat all entries alike, and a "
            "weighted penalty does not; use `solve`, or `run` with ADMM, FISTA or ChambollePock"
        )


def schedule_arguments(rule: Schedule, default: str) -> dict[str, object]:
    """The one spelling of the arguments that give this rule, so that equal methods are equal."""
    match rule:
        case schedules.Given():
            return {"schedule": rule.values, "lam0": None}
        case schedules.TiedToNoise(power=1):
            return {"schedule": "proportional", "kappa": rule.kappa}
    names: dict[type, str] = {schedules.Stable: "stable", schedules.BeliefPropagation: "bp"}
    name = "matched" if rule == schedules.TiedToNoise(1.0, 2) else names.get(type(rule), rule)
    return {"schedule": None if name == default else name, "lam0": rule.lam0}


def threshold_residual(old: Any, new: Any) -> Number:
    """How far the change in lam would move x. It vanishes in exact recovery, where lam -> 0."""
    change = abs(new.lam - old.lam) / np.maximum(new.lam, old.lam)
    return change * relative(rms(new.h - new.x), np.maximum(rms(new.h), rms(new.x)))
