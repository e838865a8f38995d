"""Candidates for  min sum log(1 + exp(-margin))/gamma + |w|_1:  ADMM, finished by Newton."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from theory.algorithms.admm.splitting import Block, Split
from theory.applications.orthant_newton import Local, refinements
from theory.applications.staged import stages
from theory.applications.weighted_l1 import weighted_l1_prox
from theory.checks.margin_gap import Candidate, Labelled
from theory.matrices.columns import Columns
from theory.matrices.features import first_stage, for_a_few_solves, newton_solve, with_column
from theory.matrices.operator import Matrix
from theory.numerics.arithmetic import Array

FIRST_RHO, NEWTON_ROUNDS = 0.03, 30


def candidates(problem: Labelled, steps: int) -> Iterator[tuple[Candidate, int]]:
    """The split is  (t, v) on the graph t = Av,  and  loss(t) + penalty(v).

    A is X with columns of unit length, so the projection on the graph has one factorisation for
    every rho, and the units of the features do not slow it.
    """
    X, signs = problem.X, problem.signs
    lengths = np.sqrt(Columns(Matrix(X)).squares)
    rows, columns = X.shape
    constant = problem.intercept / rows**0.5
    A = for_a_few_solves(entries := with_column(X * (1 / lengths), constant))
    weights = np.append(problem.gamma / lengths, 0)

    def project(h: Array, _: float) -> Array:
        t, v = np.split(h, [rows])
        v = v + A.ridge_solve(t - A @ v, 1.0)
        return np.concatenate([A @ v, v])

    def shrink(h: Array, lam: float) -> Array:
        t, v = np.split(h, [rows])
        thresholded = weighted_l1_prox(v, lam, weights)
        return np.concatenate([signs * loss_prox(signs * t, lam), thresholded])

    def candidate(v: Array) -> Candidate:
        return Candidate(v[:-1] / lengths, v[-1] * constant, expit(-signs * (A @ v)))

    split = Split([Block(project), Block(shrink, -1)], np.zeros(rows + columns + 1))
    loss, best = partial(_loss, entries, signs), np.zeros(columns + 1)
    for state in stages(split, FIRST_RHO, steps, first_stage(X)):
        taken, latest = state.progress.steps, state.z[rows:]
        best = min(best, latest, key=lambda v: loss(v).value + weights @ np.abs(v))
        yield candidate(latest), taken
        for better, _ in refinements(loss, weights, best, NEWTON_ROUNDS):
            yield candidate(best := better), taken


def loss_prox(h: Array, lam: float) -> Array:
    """The root of  t - h = lam/(1 + exp(t)).

    The equation is convex for t < 0 and concave for t > 0, so Newton's method cannot overshoot
    from a start between the root and zero.
    """
    t = np.clip(0, h, h + lam)
    for _ in range(1000):
        miss = expit(-t)
        step = (t - h - lam * miss) / (1 + lam * miss * (1 - miss))
        t -= step
        if not np.abs(step).max() > 1e-7 + 1e-14 * np.abs(h).max():  # the next is below rounding
            break
    return t


def _loss(A: Any, signs: Array, v: Array) -> Local:
    margins = signs * (A @ v)
    miss = expit(-margins)

    def solve(free: Array, b: Array) -> Array:
        step = np.zeros_like(b)
        part = A[:, free] * np.sqrt(miss * expit(margins))[:, None]
        damping = 1e-14 + 0.1 * np.linalg.norm(b) / (1 + np.linalg.norm(v))  # fades at the minimum
        step[free] = newton_solve(part, damping, b[free])
        return step

    return Local(np.logaddexp(0, -margins).sum(), -(A.T @ (signs * miss)), solve)
