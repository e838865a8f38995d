"""The law of the noise w in a channel."""

import math
from typing import Any, NamedTuple

import numpy as np

from theory.base import inputs
from theory.base.errors import InputError
from theory.models.prior import Prior
from theory.models.slabs import Continuous, Samples, as_distribution
from theory.numerics.arithmetic import Array


class Normal(NamedTuple):
    """A variance of 0 makes an atom."""

    mean: float
    variance: float


class Density(Continuous):
    """A continuous SciPy distribution, whose tails may be as heavy as they like."""

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        if math.isnan(self.distribution.ppf(0.5)):
            raise InputError("the parameters of the noise's distribution are not valid")
        power = float(self.distribution.var() + self.distribution.mean() ** 2)
        self.power = power if power >= 0 else math.inf  # SciPy has NaN for Cauchy's

    @property
    def symmetric(self) -> bool:
        tails = np.array([1e-6, 1e-3, 0.05, 0.2, 0.4])
        return np.allclose(self.distribution.ppf(tails), -self.distribution.isf(tails), 1e-8, 0)


class Noise:
    """From a variance, a Prior or a SciPy distribution."""

    def __init__(self, given: object) -> None:
        self.law: float | Prior | Density
        if isinstance(given, Prior):
            self.law = given
        elif (distribution := as_distribution(given)) is None:
            self.law = inputs.non_negative("the variance of the noise", given)
        else:
            self.law = (
                Density(distribution) if hasattr(distribution, "pdf") else Prior.from_samples(given)
            )

    def __repr__(self) -> str:
        return repr(self.law)

    @property
    def power(self) -> float:
        """E w^2."""
        return self.law if isinstance(self.law, float) else self.law.power

    @property
    def symmetric(self) -> bool:
        return all(
            part.symmetric if isinstance(part, Density) else not part.mean
            for _, part in self.parts()
        ) or (isinstance(self.law, Prior) and self.law.symmetric)

    def parts(self) -> list[tuple[float, Normal | Density]]:
        """The components of a mixture, with their weights."""
        if not isinstance(law := self.law, Prior):
            return [(1.0, Normal(0.0, law) if isinstance(law, float) else law)]
        rows = np.transpose(law.components()).tolist()
        parts: list[tuple[float, Normal | Density]] = [(p, Normal(*rest)) for p, *rest in rows]
        if isinstance(law.slab, Samples):
            rows = np.transpose(law.slab.atoms(np.empty(0))).tolist()
            parts += [(law.slab_weight * p, Normal(mean, 0.0)) for p, mean, _ in rows]
        elif law.slab:
            parts.append((law.slab_weight, Density(law.slab.distribution)))
        return parts

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        if isinstance(self.law, float):
            return self.law**0.5 * rng.standard_normal(n)
        return self.law.sample(n, rng) if isinstance(self.law, Prior) else self.law.draw(rng, n)
