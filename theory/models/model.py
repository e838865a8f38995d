"""The random problem y = A x + noise."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from theory.base import inputs, memory
from theory.base.errors import InputError
from theory.base.inputs import ArrayLike
from theory.matrices.ensembles import DCT, Ensemble, make_ensemble
from theory.models.prior import Prior, as_prior
from theory.numerics.arithmetic import Array


class Instance(NamedTuple):
    A: Any
    y: Array
    x: Array


@dataclass(frozen=True, init=False)
class Model:
    """A is M x N with alpha = M/N and entries of mean square 1/N; x is drawn from `prior`.

    `ensemble` is "gaussian" (the default), "rademacher", "sparse" (with `fill`), "dct", or
    "rotational" (with a `condition` number or a `spectrum` of singular values).
    """

    prior: Prior
    alpha: float
    noise_var: float
    ensemble: Ensemble

    def __init__(
        self,
        prior: Prior,
        alpha: float,
        noise_var: float = 0.0,
        ensemble: Ensemble | str | None = None,
        *,
        fill: float | None = None,
        condition: float | None = None,
        spectrum: ArrayLike | None = None,
    ) -> None:
        vars(self).update(
            prior=as_prior(prior),
            alpha=inputs.positive("alpha", alpha),
            noise_var=inputs.non_negative("noise_var", noise_var),
            ensemble=make_ensemble(ensemble, fill=fill, condition=condition, spectrum=spectrum),
        )
        if isinstance(self.ensemble, DCT) and self.alpha > 1:
            raise InputError(f"the DCT has only N rows, so alpha must be at most 1, not {alpha}")

    def rows(self, n: int) -> int:
        """M for N = n."""
        if (rows := round(self.alpha * inputs.count("n", n))) < 1:
            raise InputError(f"alpha = {self.alpha} leaves no measurement at n = {n}")
        return rows

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """A signal and the noise."""
        return self.prior.sample(n, rng), self.noise_var**0.5 * rng.standard_normal(self.rows(n))

    def sample(self, n: int, seed: int = 0) -> Instance:
        """One instance with its matrix written out: `A, y, x = model.sample(1000)`."""
        rows, n = self.rows(n), int(n)
        memory.require_memory(8 * rows * n, f"a {rows} x {n} matrix")
        rng = np.random.default_rng(inputs.count("seed", seed, least=0))
        x, noise = self.draw(n, rng)
        A = self.ensemble.entries(rows, n, rng)
        return Instance(A, A @ x + noise, x)


def as_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"the model must be a Model(prior, alpha), not {model!r:.60}")
    return model
