"""From the theory that a method declares to the recursion that describes it on a model."""

import copy
import math
from typing import Any, cast

from theory.algorithms.amp import require_unweighted
from theory.algorithms.method import Method, needs_of, theory_of
from theory.base.errors import InputError
from theory.evolution.recursion import AMPEvolution, Evolution, VAMPEvolution
from theory.matrices.ensembles import Rotational
from theory.models.bayes import as_denoiser
from theory.models.model import Model, as_model
from theory.numerics.arithmetic import FLOAT, Arithmetic
from theory.terms.penalty import Penalty


def as_method(method: object, model: Model | None = None) -> Method:
    """A user's method that can be studied, with what it leaves to the model filled in."""
    needs = needs_of(method)
    require_unweighted(getattr(method, "penalty", None))
    if model and needs.noise_var:
        vars(method := copy.copy(method)).update(gamma=model.noise_var)
    return cast(Method, method)


def evolution_of(given: object, model: Model, arithmetic: Arithmetic = FLOAT) -> Evolution:
    """The recursion that describes this method, or a refusal if none does."""
    method: Any = as_method(given, as_model(model))
    name, theory = type(method).__name__, theory_of(method)
    independent = model.ensemble.independent_entries
    if loss := needs_of(method).loss:
        raise InputError(
            f"state evolution is that of the square loss, and does not cover {loss}; "
            "`simulate` measures the error"
        )
    if theory.kind == "none":
        raise InputError(
            f"no theory is known for {name}; if it should end at the minimiser, give its class "
            'theory = Theory("end point")'
        )
    denoiser = as_denoiser(theory.denoiser or method.penalty)
    if theory.kind == "amp" and not independent:
        raise InputError(
            f"the theory of {name} needs independent entries, which {model.ensemble} does not "
            "have; that of VAMP covers it"
        )
    if theory.kind == "end point" and not (isinstance(denoiser, Penalty) and denoiser.convex):
        raise InputError(
            f"theory gives the end point of {name} only for a convex penalty; "
            "it covers this one with AMP or VAMP"
        )
    if theory.refusal:
        raise InputError(theory.refusal)
    if theory.largest_norm < math.inf and (share := theory.largest_norm / _norm(model)) <= 1:
        raise InputError(
            f"{name} need not converge on these matrices unless step_size is below "
            f"{share**2:.4g} times its value"
        )
    kind = AMPEvolution if independent and theory.kind != "vamp" else VAMPEvolution
    return kind(denoiser, method.gamma, theory.schedule, model, arithmetic)


def _norm(model: Model) -> float:
    """The largest singular value as N -> infinity."""
    if isinstance(model.ensemble, Rotational):
        return float(model.ensemble.singular_values(model.rows(10**6), 10**6)[0])
    return 1 + model.alpha**0.5 if model.ensemble.independent_entries else 1.0
