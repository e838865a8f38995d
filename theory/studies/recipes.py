"""Priors and algorithms by name, as the command line and a sweep's configuration give them."""

import difflib
import inspect
from collections.abc import Callable, Collection
from typing import Any

from theory.algorithms.admm.method import ADMM
from theory.algorithms.amp import AMP
from theory.algorithms.chambolle_pock import ChambollePock
from theory.algorithms.ista import FISTA, ISTA
from theory.algorithms.method import Method
from theory.algorithms.relaxed_bp import RelaxedBP
from theory.algorithms.vamp import VAMP
from theory.base import inputs
from theory.base.errors import InputError
from theory.models.bayes import Bayes
from theory.models.prior import Prior
from theory.terms.penalty import Penalty

ALGORITHMS: dict[str, Any] = {
    "amp": AMP,
    "vamp": VAMP,
    "bp": RelaxedBP,
    "ista": ISTA,
    "fista": FISTA,
    "admm": ADMM,
    "chambolle-pock": ChambollePock,
}


def _from_scipy(density: float, family: str, scale: float) -> Prior:
    from scipy import stats  # slow to import, and seldom needed

    return Prior.sparse(density, getattr(stats, family)(scale=scale))


# The non-zero entries, each with a mean square of one.
SIGNALS: dict[str, Callable[[float], Prior]] = {
    "gaussian": Prior.bernoulli_gaussian,
    "signs": lambda density: Prior.sparse(density, [-1, 1]),
    "ones": lambda density: Prior.sparse(density, [1]),
    "half-normal": lambda density: _from_scipy(density, "halfnorm", 1),
    "laplace": lambda density: _from_scipy(density, "laplace", 0.5**0.5),
}


def make_prior(density: float, signal: str = "gaussian") -> Prior:
    return SIGNALS[inputs.choice("signal", signal, SIGNALS)](density)


def make_method(
    name: str, penalty: Any, parameters: dict[str, Any], prior: Prior, **settings: Any
) -> Method:
    """The penalty "bayes" stands for the posterior mean under `prior`."""
    kind = ALGORITHMS[inputs.choice("the algorithm", name, ALGORITHMS)]
    known = inspect.signature(kind).parameters.keys() - {"penalty"}
    require_known(settings, known, f"a setting of {name}")
    if isinstance(penalty, str) and penalty.strip().lower() == "bayes":
        if kind not in (AMP, VAMP, RelaxedBP) or parameters:
            raise InputError("the Bayes denoiser has no parameters, and needs amp, vamp or bp")
        return kind(Bayes(prior), **settings)
    return kind(Penalty(penalty, **parameters), **settings)


def require_known(given: Collection[str], known: Collection[str], what: str) -> None:
    for key in given:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            hint = (
                f"did you mean {close[0]!r}?"
                if close
                else f"choose from {', '.join(sorted(known))}"
            )
            raise InputError(f"{key!r} is not {what}; {hint}")
