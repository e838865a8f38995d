"""Convex losses and penalties as CVXPY states them, with responses that suit each."""

import cvxpy as cp
import numpy as np

RESPONSES = {
    "real": lambda z, rng: z + 1 + rng.standard_t(3, len(z)) / 2,
    "sign": lambda z, rng: np.where(z + 0.5 + 1.5 * rng.logistic(size=len(z)) > 0, 1.0, -1.0),
    "binary": lambda z, rng: 1.0 * (z + 1.5 * rng.logistic(size=len(z)) > 0),
    "count": lambda z, rng: 1.0 * rng.poisson(np.exp(z / 2 + 0.5)),
    "positive": lambda z, rng: rng.gamma(2, np.exp(z / 2)),
}
mul = cp.multiply
LOSSES = {
    "square": ("real", lambda y, z: cp.square(y - z) / 2),
    "absolute": ("real", lambda y, z: cp.abs(y - z)),
    "huber": ("real", lambda y, z: cp.huber(y - z, 1) / 2),
    "quantile": ("real", lambda y, z: cp.abs(y - z) / 2),
    "logistic": ("sign", lambda y, z: cp.logistic(-mul(y, z))),
    "hinge": ("sign", lambda y, z: cp.pos(1 - mul(y, z))),
    "squared_hinge": ("sign", lambda y, z: cp.square(cp.pos(1 - mul(y, z)))),
    "exponential": ("sign", lambda y, z: cp.exp(-mul(y, z))),
    "poisson": ("count", lambda y, z: cp.exp(z) - mul(y, z)),
    "max(abs(y - z) - 0.3, 0)": ("real", lambda y, z: cp.pos(cp.abs(y - z) - 0.3)),
    "abs(y - z)**1.5": ("real", lambda y, z: cp.abs(y - z) ** 1.5),
    "max(0.8*(y - z), 0.2*(z - y)) + (y - z)**2/10": (
        "real",
        lambda y, z: cp.maximum(0.8 * (y - z), 0.2 * (z - y)) + cp.square(y - z) / 10,
    ),
    "log(1 + exp(z)) - y*z": ("binary", lambda y, z: cp.logistic(z) - mul(y, z)),
    "y*exp(-z) + z": ("positive", lambda y, z: mul(y, cp.exp(-z)) + z),
    "y*exp(-z/2) + exp(z/2)": ("positive", lambda y, z: mul(y, cp.exp(-z / 2)) + cp.exp(z / 2)),
}
# Each gives the value and the constraints.
PENALTIES = {
    "l1": lambda x: (cp.norm1(x), []),
    "ridge": lambda x: (cp.sum_squares(x) / 2, []),
    "indicator(abs(x) <= 0.4)": lambda x: (0, [cp.abs(x) <= 0.4]),
    "0": lambda x: (0, []),
}


def sample(loss, rows=80, columns=8, seed=0, fill=0.6):
    """A, y and weights for the rows, some of them zero."""
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((rows, columns)) * (rng.random((rows, columns)) < fill)
    z = A @ (rng.standard_normal(columns) * (rng.random(columns) < 0.5)) * (4 / columns) ** 0.5
    weights = rng.uniform(0.2, 3, rows) * (rng.random(rows) < 0.9)
    return A, RESPONSES[LOSSES[loss][0]](z, rng), weights


def by_cvxpy(A, y, penalty, gamma, loss, intercept=False, weights=None):
    """The minimum, x and the intercept."""
    x, b = cp.Variable(A.shape[1]), cp.Variable() if intercept else 0
    value, constraints = PENALTIES[penalty](x)
    weights = np.ones(len(y)) if weights is None else weights
    kept = weights > 0
    fit = weights[kept] @ LOSSES[loss][1](y[kept], A[kept] @ x + b)
    problem = cp.Problem(cp.Minimize(fit / gamma + value), constraints)
    problem.solve("CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
    return problem.value, x.value, float(b.value) if intercept else False
