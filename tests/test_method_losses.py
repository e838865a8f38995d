import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from scipy.sparse.linalg import aslinearoperator

import theory as th
from theory.matrices.operator import as_operator

GAMMA, RNG = 0.3, np.random.default_rng(0)
A = RNG.standard_normal((24, 6)) / 6**0.5
Z = A @ [2, 0, -1, 0, 0, 1]
REAL = Z + 0.3 * RNG.standard_t(2, 24)
SIGNS, COUNTS = np.sign(Z + RNG.standard_normal(24)), RNG.poisson(np.exp(Z)).astype(float)
WEIGHTS = np.array([0, 1, 2, 8, 0.5, 1])
CONVEX = {
    "square": (REAL, lambda y, z: cp.square(y - z) / 2),
    "absolute": (REAL, lambda y, z: cp.abs(y - z)),
    "huber": (REAL, lambda y, z: cp.huber(y - z) / 2),
    "quantile": (REAL, lambda y, z: cp.abs(y - z) / 2),
    "logistic": (SIGNS, lambda y, z: cp.logistic(-cp.multiply(y, z))),
    "hinge": (SIGNS, lambda y, z: cp.pos(1 - cp.multiply(y, z))),
    "squared_hinge": (SIGNS, lambda y, z: cp.square(cp.pos(1 - cp.multiply(y, z)))),
    "exponential": (SIGNS, lambda y, z: cp.exp(-cp.multiply(y, z))),
    "poisson": (COUNTS, lambda y, z: cp.exp(z) - cp.multiply(y, z)),
}
KINKED = "absolute", "quantile", "hinge"
METHODS = {
    "ISTA": (th.ISTA, {}),
    "FISTA": (th.FISTA, {}),
    "ADMM": (th.ADMM, {}),
    "linearised": (th.ADMM, {"linearised": True}),
    "Chambolle-Pock": (th.ChambollePock, {}),
}
VARIANTS = [
    {"rho": 2},
    {"rho": 2, "relaxation": 1.7},
    {"rho": 1e3, "adaptive": True},
    {"rho": 2, "accelerated": True},
    {"rho": 2, "order": "random"},
]


def method(name, loss, J="l1", gamma=GAMMA):
    kind, options = METHODS[name]
    return kind(J, gamma, loss=loss, **options)


def minimiser(loss, weights=1):
    (y, terms), x = CONVEX[loss], cp.Variable(6)
    cost = cp.sum(terms(y, A @ x)) / GAMMA + cp.norm1(cp.multiply(weights, x))
    cp.Problem(cp.Minimize(cost)).solve("CLARABEL", tol_gap_rel=1e-10, tol_gap_abs=1e-10)
    return x.value


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("loss", CONVEX)
def test_every_method_reaches_the_minimiser_of_cvxpy(loss, weighted):
    J = th.Penalty("l1").weighted(WEIGHTS) if weighted else "l1"
    best = minimiser(loss, WEIGHTS if weighted else 1)
    for name in METHODS:
        if loss in KINKED and "ISTA" in name:
            with pytest.raises(th.InputError, match="smooth loss.*ADMM and Chambolle-Pock"):
                method(name, loss)
            continue
        run = th.run(method(name, loss, J), A, CONVEX[loss][0], 30_000, 1e-7)
        assert run.converged and run.x == pytest.approx(best, abs=1e-4), name


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("form", [sparse.csr_array, aslinearoperator])
def test_each_variant_of_admm_takes_a_loss(variant, form):
    run = th.run(th.ADMM("l1", GAMMA, loss="huber", **variant), form(A), REAL, 3000, 1e-8)
    assert run.converged and run.x == pytest.approx(minimiser("huber"), abs=1e-5)


def test_admm_solves_with_one_shift_whatever_rho_does():
    operator, shifts = as_operator(A), set()
    solve = operator.ridge_solve
    operator.ridge_solve = lambda r, shift: shifts.add(shift) or solve(r, shift)
    run = th.run(th.ADMM("l1", GAMMA, 1e3, adaptive=True, loss="huber"), operator, REAL, 60)
    assert len(set(run.history["rho"])) > 2 and len(shifts) == 1


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(
    ("loss", "influence"),
    [
        ("cauchy", lambda r: r / (1 + r**2)),
        ("tukey", lambda r: r * np.maximum(1 - (r / 4.685) ** 2, 0) ** 2),
    ],
)
def test_a_nonconvex_loss_ends_at_a_stationary_point(name, loss, influence):
    y = REAL + 20 * (np.arange(24) % 8 == 0)
    run = th.run(method(name, loss), A, y, 5000, 1e-9)
    pull = A.T @ influence(y - A @ run.x) / GAMMA
    expected = np.where(run.x == 0, pull.clip(-1, 1), np.sign(run.x))
    assert run.converged and run.x.any() and pull == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", METHODS)
def test_a_minimiser_is_held_still_and_labels_are_recoded(name):
    logistic = method(name, "logistic")
    best = th.run(logistic, A, SIGNS, 3000, 1e-11).x
    labels = np.where(SIGNS > 0, "yes", "no")
    assert th.run(logistic, A, labels, 3, start=best).x == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("name", ["ISTA", "FISTA", "ADMM"])
def test_large_counts_and_features_do_not_overflow(name):
    y = np.round(np.exp(2 * Z))
    run = th.run(method(name, "poisson", "0"), 1e3 * A, y, 20_000, 1e-10)
    score = A.T @ (y - np.exp(1e3 * A @ run.x))
    assert run.converged and np.abs(score).max() < 1e-6 * y.max()


def test_a_step_that_backtracking_cut_short_does_not_pass_for_convergence():
    far = th.run(method("FISTA", "exponential"), A, SIGNS, 300, 1e-4, start=np.full(6, 20))
    assert not far.converged or far.x == pytest.approx(minimiser("exponential"), abs=0.01)


@pytest.mark.parametrize("name", ["ADMM", "linearised", "Chambolle-Pock"])
def test_the_hinge_at_gamma_zero_is_the_hard_margin(name):
    y, x = np.sign(Z), cp.Variable(6)
    cp.Problem(cp.Minimize(cp.sum_squares(x)), [cp.multiply(y, A @ x) >= 1]).solve("CLARABEL")
    run = th.run(method(name, "hinge", "x**2/2", 0), A, y, 30_000, 1e-7)
    assert run.x == pytest.approx(x.value, rel=1e-3, abs=1e-4)


def test_a_given_step_size_is_the_textbook_step():
    x = 0.2 * A.T @ (SIGNS * special.expit(0))
    run = th.run(th.ISTA("l1", GAMMA, 0.2, loss="logistic"), A, SIGNS, 1)
    assert run.x == pytest.approx(np.sign(x) * np.maximum(np.abs(x) - 0.2 * GAMMA, 0))


@pytest.mark.parametrize("name", METHODS)
def test_weights_must_fit_the_columns(name):
    with pytest.raises(th.InputError, match="2 weights, but A has 6"):
        th.run(method(name, None, th.Penalty("l1").weighted([1, 2])), A, REAL)
    J = th.Penalty("l1").weighted(pd.Series(WEIGHTS, list("bacdef")))
    with pytest.raises(th.InputError, match="labels of the weights"):
        th.run(method(name, None, J), pd.DataFrame(A, columns=list("abcdef")), REAL)
