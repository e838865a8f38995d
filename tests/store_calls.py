"""One call for each kind of method, prior and ensemble. No two may share a store."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

import theory as th


class State(NamedTuple):
    x: np.ndarray


class Descent:
    share = 1.0  # of the step; a test corrects the method by changing it

    def start(self, data, x=None):
        return State(data.at_start(x)[0])

    def step(self, data, state):
        A, s = data.A, Descent.share * self.size / data.A.norm**2
        h = state.x + s * (A.T @ (data.y - A @ state.x))
        return State(self.penalty.prox(h, s * self.gamma))

    def residuals(self, data, old, new):
        return {"x": np.linalg.norm(new.x - old.x, axis=0) / np.linalg.norm(data.y, axis=0)}


class AsTuple(NamedTuple):
    penalty: th.Penalty
    gamma: float
    size: float = 0.5
    start, step, residuals = Descent.start, Descent.step, Descent.residuals


@dataclass(frozen=True)
class AsDataclass(Descent):
    penalty: th.Penalty
    gamma: float
    size: float = 0.5


class Plain(Descent):
    def __init__(self, penalty, gamma, size=0.5):
        self.penalty, self.gamma, self.size = penalty, gamma, size


class Printed(Plain):
    def __repr__(self):
        return f"<{self.penalty}, {self.gamma}, {self.size}>"


class Derived(th.AMP):
    pass


@dataclass(frozen=True)
class Wrapper:
    inner: th.AMP
    model: th.Model

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.inner, name)


@dataclass(frozen=True, init=False)
class Extended(th.AMP):
    note: str = "mine"


def signal(nonzero):
    return {"prior": lambda density: th.Prior.sparse(density, nonzero)}


def histogram(*counts):
    return stats.rv_histogram((np.array(counts), np.array([-1.0, 0, 1]))).freeze()


def calls():
    l1, model = th.Penalty("l1"), th.Model(th.Prior.bernoulli_gaussian(0.1), 0.5, 0.01)
    bayes, moving = th.Bayes(model.prior), "abs(x) + lam*x**2"
    methods = {
        "amp": th.AMP(l1),
        "amp scad": th.AMP("scad", 0.1),
        "amp mcp": th.AMP("mcp", lam0=0.5),
        "amp bp": th.AMP(l1, schedule="bp"),
        "amp bp lam0": th.AMP(l1, 1, "bp", 2),
        "amp fixed": th.AMP(l1, schedule="fixed", lam0=0.5),
        "amp sequence": th.AMP(l1, schedule=[1, 0.5]),
        "amp proportional": th.AMP(l1, kappa=1.5),
        "amp matched": th.AMP(l1, schedule="matched"),
        "amp no onsager": th.AMP(l1, onsager=False),
        "amp bayes": lambda prior: th.AMP(th.Bayes(prior)),
        "amp bayes bp": th.AMP(bayes, 0.01, "bp"),
        "amp bayes stable": th.AMP(bayes, schedule="stable"),
        "vamp": th.VAMP(l1),
        "vamp bp": th.VAMP(l1, 0.1, "bp", 0.5),
        "vamp frozen": th.VAMP(l1, frozen=1),
        "vamp bayes": th.VAMP(bayes),
        "vamp bayes noiseless": th.VAMP(bayes, 0),
        "vamp bayes stable": th.VAMP(bayes, 0.01, "stable"),
        "bp": th.RelaxedBP(l1),
        "bp bayes": th.RelaxedBP(bayes, 0.01, 1),
        "ista": th.ISTA(l1, 1),
        "ista step": th.ISTA(moving, 0.1, 0.2, lam=0.5),
        "fista": th.FISTA(l1, 1),
        "fista restart": th.FISTA(l1, 1, restart=True),
        "admm": th.ADMM(l1),
        "admm fixed": th.ADMM(l1, adaptive=False),
        "admm rho": th.ADMM(l1, 0.1, 2, relaxation=1.5, order="random", seed=3),
        "admm adaptive": th.ADMM(l1, rho=2, adaptive=True),
        "admm linearised": th.ADMM(l1, linearised=True, accelerated=True),
        "admm unrolled": unrolled(l1),
        "chambolle-pock": th.ChambollePock(l1),
        "chambolle-pock tau": th.ChambollePock(moving, 0.1, 0.5, lam=1),
        "own tuple": AsTuple(l1, 0.1),
        "own tuple size": AsTuple(l1, 0.1, 1),
        "own dataclass": AsDataclass(l1, 0.1),
        "own dataclass size": AsDataclass(l1, 0.1, np.float64(0.9)),
        "own plain": Plain(l1, 0.1),
        "own printed": Printed(l1, 0.1),
        "own wrapper": Wrapper(th.AMP(l1, kappa=1), model),
        "own extension": Extended(l1, lam0=1),
        "own subclass": Derived(l1, 0.1),
    }
    others = {
        "mixture": {
            "prior": lambda d: th.Prior.mixture([1 - d, d / 3, 2 * d / 3], *2 * [[0, 1, 2]])
        },
        "signs": signal([-1, 1]),
        "samples": signal(np.arange(1, 100) / 64),
        "laplace": signal(stats.laplace(scale=2)),
        "gamma": signal(stats.gamma(2, 0.5)),
        "binomial": signal(stats.binom(2, 0.5)),
        "histogram": signal(histogram(1, 3)),
        "rademacher": {"ensemble": "rademacher"},
        "dct": {"ensemble": "dct"},
        "sparse": {"ensemble": "sparse"},
        "sparse fill": {"ensemble": th.Sparse(np.float64(0.5))},
        "condition": {"ensemble": th.Rotational(10)},
        "spectrum": {"ensemble": th.Rotational(spectrum=[1, 2])},
        "no shortcuts": {"shortcuts": False},
    }
    grid = {"alphas": [0.6], "densities": [0.2], "n": 40, "trials": 1, "steps": 4}
    changes = {name: {"method": method} for name, method in methods.items()} | others
    return {name: {"method": th.ISTA(l1, 0.01), **grid, **more} for name, more in changes.items()}


def unrolled(penalty):
    from theory.algorithms.admm.unrolled import UnrolledADMM

    return UnrolledADMM(penalty, 0.1, [1, 2], [0.5, 0.25])
