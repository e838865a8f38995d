"""What a certificate adds in words: why x fails, or why it may not be the best."""

import dataclasses

import numpy as np

from theory.checks.conditions import NEAR, Conditions, Problem, few_values, snapped
from theory.checks.verdict import Certificate
from theory.matrices.conventions import likely_mix_up
from theory.numerics.arithmetic import Array

_WIDE_GAP = (
    "The conditions hold to the tolerance, but the gap is wide: if A is nearly singular, or the "
    "entries of x differ hugely in size, another x may have a much lower objective."
)


def explained(found: Certificate, problem: Problem) -> Certificate:
    if found.optimal:
        return found
    if found.residual <= found.tol and found.objective < np.inf and not found.stationary:
        return dataclasses.replace(found, notes=(_WIDE_GAP,))
    x, notes, other = found.x.astype(float), [], None
    r = problem.y - problem.columns.A @ x
    with np.errstate(all="ignore"):
        if found.stationary:
            notes.append("J is not convex, so a point with a lower objective may exist.")
            notes += _better_coordinate(problem, x, r)
        else:
            notes += _outside_domain(problem, x, found) + _unsolvable(problem, found)
            if other := _other_gamma(problem, x, r, found):
                cause = likely_mix_up(problem.gamma, other[0], problem.columns.A.shape)
                notes.append(
                    f"x meets the conditions for gamma = {other[0]:.6g}, with a residual of "
                    f"{other[1]:.2g}{': ' + cause if cause else ''}."
                )
    return dataclasses.replace(found, notes=tuple(notes), other_gamma=other[0] if other else None)


def coordinate_moves(
    problem: Problem, x: Array, r: Array, quick: bool = False
) -> tuple[Array, Array]:
    """The best value of each entry while the others stay, and what the objective would fall by.

    `quick` takes slightly shorter steps, of few lengths, where each length needs a search.
    """
    J, g = problem.J, problem.columns.A.T @ r / problem.gamma
    lam = np.minimum(problem.gamma / problem.columns.squares, J.max_lam / 2)
    if quick and not J.piecewise_quadratic:
        lam = few_values(lam, apart=1.2) / 1.2**0.5
    best = J.prox(x + lam * g, lam)
    return best, J(x) - J(best) + g * (best - x) - (best - x) ** 2 / (2 * lam)


def _better_coordinate(problem: Problem, x: Array, r: Array) -> list[str]:
    if not problem.gamma:
        return []
    x = np.clip(x, *problem.J.domain)
    best, gains = coordinate_moves(problem, x, r)
    moved, i = x.copy(), int(np.argmax(gains))
    moved[i], before = best[i], problem.objective(x, r)
    fall = before - problem.objective(moved, problem.y - problem.columns.A @ moved)
    if not fall > NEAR * abs(before):
        return []
    return [f"One does: setting x[{i}] = {best[i]:.6g} lowers the objective by {fall:.3g}."]


def _outside_domain(problem: Problem, x: Array, found: Certificate) -> list[str]:
    outside = np.flatnonzero(problem.J(x) == np.inf)
    if found.objective < np.inf:
        outside = outside[found.residuals[outside] > found.tol]
    return [f"J is infinite at x[{i}] = {x[i]:g}." for i in outside[:1]]


def _unsolvable(problem: Problem, found: Certificate) -> list[str]:
    if problem.gamma or found.infeasibility <= found.tol:
        return []
    A, y = problem.columns.A, problem.y
    if problem.columns.dense and y.any():
        miss = np.linalg.norm(y - A @ A.ridge_solve(y, 0.0)) / np.linalg.norm(y)
        if miss > max(found.tol, 1e-7):
            return [f"Ax = y has no solution: the best x misses y by {miss:.2g} of its size."]
    return ["x does not satisfy Ax = y, which gamma = 0 asks for."]


def _other_gamma(
    problem: Problem, x: Array, r: Array, found: Certificate
) -> tuple[float, float] | None:
    """Fit A^T r = gamma J'(x) where J is smooth, and try the result on every coordinate."""
    J, pull = problem.J, problem.columns.A.T @ r
    near = snapped(np.clip(x, *J.domain), J.knots, NEAR * problem.units(x))
    left, right = J.subgradient(near)
    smooth = (left == right) & (left != 0) & np.isfinite(left)
    if smooth.any():
        gamma = float(pull[smooth] @ left[smooth] / (left[smooth] @ left[smooth]))
    else:  # the least gamma that holds every entry on its knot
        gamma = float(np.nan_to_num(pull / np.where(pull > 0, right, left), posinf=0).max())
    if not 0 < gamma < np.inf or abs(gamma - problem.gamma) < 1e-4 * gamma:
        return None
    at = Conditions(dataclasses.replace(problem, gamma=gamma), x)
    residual = float(at.residuals(pull / gamma).max())
    good_enough = max(found.tol, min(1e-2 * float(found.residual), 1e-2))
    return (gamma, residual) if residual <= good_enough else None
