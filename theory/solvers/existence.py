"""Where a problem has no minimiser, the steps of a solver settle into a ray that proves it."""

import numpy as np

from theory.base.errors import InputError
from theory.checks.verdict import NOT_ATTAINED
from theory.models.problem import Problem
from theory.numerics.arithmetic import Array
from theory.terms.term import Term

UNSEEN = 1e-10  # of a step, in Ax


def require_a_minimiser(problem: Problem, dx: Array) -> None:
    """Refuse the problem if its objective keeps falling, however far x goes along dx."""
    J, F = problem.penalty, problem.F
    if not (np.any(J.falling) or np.any(F.falling)):
        return
    if not np.any(J.falling) and _rates(J, dx).any():  # the penalty resists
        return
    dx = np.where(np.isfinite(_rates(J, dx)), dx, 0)
    dx = np.where(
        np.abs(dx * problem.A.norms) > UNSEEN * np.linalg.norm(dx * problem.A.norms), dx, 0
    )
    dz = problem.A @ dx
    dz = np.where(np.abs(dz) > UNSEEN * np.linalg.norm(problem.A.norms * dx), dz, 0)
    rates = np.append(_rates(J, dx), _rates(F, dz))
    if rates.sum() < -1e-6 * np.abs(rates).sum():
        raise InputError(
            "there is no minimiser: the penalty falls without bound, and no loss stops it"
        )
    level = problem.convex and not rates.any()
    if level and (np.any(dz * F.falling > 0) or np.any(dx * J.falling > 0)):
        raise InputError(NOT_ATTAINED)


def _rates(term: Term, step: Array) -> Array:
    """How fast the term changes in the end, along this step."""
    low, high = term.tail_slopes
    return np.where(step > 0, high, np.where(step < 0, low, 0)) * step


def require_feasible(problem: Problem, x: Array, z: Array) -> None:
    """Refuse the problem if Ax misses the loss's domain, and no move of x would bring it nearer."""
    if not any(np.isfinite(end).any() for end in problem.F.domain):
        return
    fitted, (lowest, highest) = problem.A @ x, problem.penalty.domain
    r = np.clip(fitted, *problem.F.domain) - fitted
    if (miss := np.linalg.norm(r)) <= 1e-8 * problem.size(x):
        return
    pull = problem.A.T @ r / problem.A.norms
    held = np.where(pull > 0, x >= highest, x <= lowest)
    if np.abs(pull[~held]).max(initial=0) > max(1e-11 * miss, 1e-15 * problem.size(x)):
        return
    bounds = f"[{np.max(lowest):g}, {np.min(highest):g}]"
    where = f" with every entry in {bounds}" if held.any() else ""
    if problem.gamma:
        raise InputError(f"there is no x{where} at which every loss is finite")
    what = (
        "Ax = y has no solution" if problem.least_squares else "no x puts every loss at its minimum"
    )
    raise InputError(
        f"{what}{where}: the best x misses by {miss:.2g}, where |y| is "
        f"{np.linalg.norm(problem.targets):.2g}. Give a positive gamma"
    )
