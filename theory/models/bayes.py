"""The posterior mean as a denoiser."""

import math
from typing import Any, NamedTuple

import numpy as np

from theory.models.prior import Prior, as_prior
from theory.numerics.arithmetic import FLOAT, Arithmetic, Array, Number, precision
from theory.terms.branches import Branch
from theory.terms.denoiser import Denoiser, Jump, as_arguments, in_blocks
from theory.terms.penalty import as_penalty

_MEAN, _VARIANCE = 1, 3  # places in a Posterior


class Bayes(Denoiser):
    """eta(h; lam) = E[x | h], where x follows `prior` and h = x + noise of variance lam.

    The prior need not be the one that the signal is drawn from.
    """

    def __init__(self, prior: Prior) -> None:
        self.prior = as_prior(prior)

    def __repr__(self) -> str:
        return f"Bayes({self.prior})"

    def assumes(self, prior: Prior) -> bool:
        return repr(self.prior) == repr(prior)

    def mean(self, h: Any, lam: Any, digits: int | None = None) -> Any:
        with precision(digits) as arithmetic:
            return self._moment(_MEAN, *as_arguments(h, lam, arithmetic), arithmetic)[()]

    prox = mean

    def variance(self, h: Any, lam: Any, digits: int | None = None) -> Any:
        with precision(digits) as arithmetic:
            return self._moment(_VARIANCE, *as_arguments(h, lam, arithmetic), arithmetic)[()]

    def slope(self, h: Any, lam: Any, digits: int | None = None) -> Any:
        with precision(digits) as arithmetic:
            h, lam = as_arguments(h, lam, arithmetic)
            return (self._moment(_VARIANCE, h, lam, arithmetic) / lam)[()]

    def _moment(self, which: int, h: Array, lam: Any, arithmetic: Arithmetic) -> Array:
        if not np.ndim(lam):
            moments = self.prior.posterior
            return in_blocks(h, lambda b, out: np.copyto(out, moments(b, lam, arithmetic)[which]))
        lam = np.broadcast_to(lam, h.shape)
        if self.prior.slab:  # its components depend on the noise
            one = np.vectorize(lambda v, s: self._moment(which, np.array([v]), s, arithmetic)[0])
            return one(h, lam)
        return self.prior.posterior(h.ravel(), lam.ravel(), arithmetic)[which].reshape(h.shape)

    def _denoise_one(self, h: Array, lam: float, tau: float) -> tuple[Array, float]:
        variances = []

        def work(block: Array, out: Array) -> None:
            found = self.prior.posterior(block, lam)
            out[:] = found.mean
            variances.append(found.variance.sum())

        return in_blocks(h, work), float(sum(variances)) / (len(h) * lam)

    def first_lam(self, tau: Number, alpha: Number, arithmetic: Arithmetic = FLOAT) -> Number:
        return tau**2

    def graph(self, lam: Number, arithmetic: Arithmetic = FLOAT) -> "_Graph":
        _, means, variances = self.prior.components(arithmetic)
        return _Graph([_PosteriorMean(self.prior, lam, arithmetic)], means[variances == 0].tolist())


class _Graph(NamedTuple):
    segments: list[Branch]
    knots: list[Number]
    jumps: tuple[Jump, ...] = ()
    odd: bool = False
    lipschitz: bool = True


class _PosteriorMean(Branch):
    straight = False

    def __init__(self, prior: Prior, lam: Number, arithmetic: Arithmetic) -> None:
        super().__init__(-math.inf, 0, math.inf, 0)
        self.prior, self.lam, self.arithmetic = prior, lam, arithmetic

    def respond(self, h: Array) -> tuple[Array, Array, Array]:
        found = self.prior.posterior(h, self.lam, self.arithmetic)
        return found.mean, found.pull, found.variance / self.lam

    def landmarks(self) -> list[Number]:
        _, means, variances = self.prior.components(self.arithmetic)
        ends = self.prior.slab.support if self.prior.slab else ()
        return [*means[variances < 100 * self.lam][:16], *filter(math.isfinite, ends)]


def as_denoiser(denoiser: object) -> Denoiser:
    return denoiser if isinstance(denoiser, Denoiser) else as_penalty(denoiser)
