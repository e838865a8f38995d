"""Which theory describes which algorithm on which matrices."""

from typing import Any

from theory.algorithms.admm.method import ADMM
from theory.algorithms.admm.unrolled import UnrolledADMM
from theory.algorithms.amp import AMP
from theory.algorithms.chambolle_pock import ChambollePock
from theory.algorithms.fista import FISTA
from theory.algorithms.ista import ISTA
from theory.algorithms.relaxed_bp import RelaxedBP
from theory.algorithms.vamp import VAMP
from theory.base.errors import InputError
from theory.evolution.recursion import AMPEvolution, Evolution, VAMPEvolution
from theory.matrices.ensembles import Rotational
from theory.models.model import Model, as_model
from theory.models.schedules import Stable
from theory.numerics.arithmetic import FLOAT, Arithmetic
from theory.terms.denoiser import Denoiser
from theory.terms.penalty import Penalty


def as_method(method: Any, model: Model | None = None) -> Any:
    """A user's algorithm, with what it leaves to the model filled in."""
    if isinstance(method, type) or not (hasattr(method, "step") and hasattr(method, "gamma")):
        raise InputError(f'expected an algorithm such as AMP("abs(x)"), not {method!r:.60}')
    if model and isinstance(method, VAMP) and method.takes_noise_from_model:
        return method.with_gamma(model.noise_var)
    return method


def denoiser_of(method: Any) -> Denoiser:
    return getattr(method, "denoiser", None) or method.penalty


def has_trajectory(method: Any) -> bool:
    """State evolution follows message passing step by step; of other methods it knows the end."""
    return type(method) in (AMP, RelaxedBP) or (type(method) is VAMP and not method.frozen)


def evolution_of(method: Any, model: Model, arithmetic: Arithmetic = FLOAT) -> Evolution:
    """The recursion that describes this method, or a refusal if none does."""
    method = as_method(method, as_model(model))
    independent = model.ensemble.independent_entries
    if not has_trajectory(method):
        kind = AMPEvolution if independent else VAMPEvolution
        return kind(_minimised_by(method, model), method.gamma, Stable(), model, arithmetic)
    if isinstance(method, VAMP):
        return VAMPEvolution(method.denoiser, method.gamma, method.schedule, model, arithmetic)
    if not independent:
        raise InputError(
            f"the theory of {type(method).__name__} needs independent entries, which "
            f"{model.ensemble} does not have; that of VAMP covers it"
        )
    if not getattr(method, "onsager", True):
        raise InputError(
            "without the Onsager term h - x0 is not Gaussian, and no state evolution holds; "
            "predict AMP with onsager=True, and compare these trials with that"
        )
    return AMPEvolution(method.denoiser, method.gamma, method.schedule, model, arithmetic)


def _minimised_by(method: Any, model: Model) -> Penalty:
    """The penalty at whose minimiser this method is known to end."""
    name = type(method).__name__
    # By exact type, since a subclass can change the step.
    if type(method) not in (ISTA, FISTA, ADMM, UnrolledADMM, ChambollePock, VAMP):
        raise InputError(
            f"no theory is known for {name}; if it should end at the minimiser, compare its "
            "trials with the prediction for ADMM"
        )
    penalty = denoiser_of(method)
    if isinstance(method, VAMP) and isinstance(penalty, Penalty):
        penalty = penalty.at(method.schedule.first(0, 0))
    if not (isinstance(penalty, Penalty) and penalty.convex):
        raise InputError(
            f"theory gives the end point of {name} only for a convex penalty; "
            "it covers this one with AMP or VAMP"
        )
    if isinstance(method, VAMP) and not method.gamma:
        raise InputError("frozen VAMP need not converge at gamma = 0; ADMM does")
    if isinstance(method, ISTA) and method.step_size:
        # Beyond these the mode of the largest singular value grows.
        limit = (4 / 3 if isinstance(method, FISTA) else 2) / _norm(model) ** 2
        if method.step_size >= limit:
            raise InputError(
                f"{name} need not converge on these matrices unless step_size is below {limit:.4g}"
            )
    return penalty


def _norm(model: Model) -> float:
    """The largest singular value as N -> infinity."""
    if isinstance(model.ensemble, Rotational):
        return float(model.ensemble.singular_values(model.rows(10**6), 10**6)[0])
    return 1 + model.alpha**0.5 if model.ensemble.independent_entries else 1.0
