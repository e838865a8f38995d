"""The literal threshold rule of belief propagation is unstable on sparse problems.

All curves are state evolution for noiseless ℓ₁. (a) On the phase boundary, the factor by which one
step multiplies a small deviation of κ = λ/τ, measured by a finite difference, beside 1 − κ². Below
−1 the rule oscillates. (b, c) Density 0.01 at 1.5 times the critical α, under the literal rule and
the default.
"""

import numpy as np
import pandas as pd
from scipy import optimize, stats

import theory as th
from theory.base import style
from theory.evolution.recursion import OrderParameters
from theory.studies.theories import evolution_of

SCHEDULES = {"bp": "literal rule", "stable": "default"}


def on_the_boundary(kappa):
    """The density and alpha at which the best threshold ratio is kappa."""
    excess = 2 * (stats.norm.pdf(kappa) / kappa - stats.norm.sf(kappa))
    density = excess / (1 + excess)
    return density, th.critical_alpha(th.AMP("abs(x)"), th.Prior.bernoulli_gaussian(density))


def multiplier(kappa, tau=1e-9, nudge=1e-4):
    density, alpha = on_the_boundary(kappa)
    model = th.Model(th.Prior.bernoulli_gaussian(density), alpha)
    evolution = evolution_of(th.AMP("abs(x)", schedule="bp"), model)
    below, above = (
        evolution.step(OrderParameters(0, tau, tau * (kappa + d), 0)) for d in (-nudge, nudge)
    )
    measured = (above.lam / above.tau - below.lam / below.tau) / (2 * nudge)
    return {"alpha": alpha, "kappa": kappa, "multiplier": measured}


def compute():
    onset = optimize.brentq(lambda kappa: multiplier(kappa)["multiplier"] + 1, 1, 2, xtol=1e-7)
    tables = [
        pd.DataFrame(map(multiplier, np.linspace(0.2, 2.3, 22))).assign(series="boundary"),
        pd.DataFrame([multiplier(onset)]).assign(series="onset"),
    ]
    prior = th.Prior.bernoulli_gaussian(0.01)
    model = th.Model(prior, 1.5 * th.critical_alpha(th.AMP("abs(x)"), prior))
    for schedule in SCHEDULES:
        path = pd.DataFrame(th.predict(th.AMP("abs(x)", schedule=schedule), model, 60).table())
        tables.append(path.assign(series=schedule, kappa=path.lam / path.tau))
    return pd.concat(tables)


def claims(data):
    last = data.groupby("series").mse.last()
    return {
        "the multiplier is 1 - kappa^2": (data.multiplier - 1 + data.kappa**2).abs().max() < 1e-5,
        "the default converges and the literal rule does not": last.stable < 1e-9 < 1e-4 < last.bp,
    }


def plot(data):
    figure, (left, middle, right) = style.panels(3, height=2.3)
    line, onset = data[data.series == "boundary"], data.alpha[data.series == "onset"].item()
    left.axvspan(0, onset, color="0.92", linewidth=0)
    left.axhline(-1, color="0.6", linewidth=0.6, linestyle="-")
    left.plot(line.alpha, 1 - line.kappa**2, label=r"$1 - \kappa^2$", **style.line(0))
    left.plot(line.alpha, line.multiplier, label="measured", **style.points(1))
    left.set(xlabel=r"$\alpha$ on the boundary", ylabel="multiplier", xlim=(0, 1))
    left.set(title=rf"(a) Unstable below $\alpha = {onset:.4f}$")
    for series, (schedule, label) in enumerate(SCHEDULES.items()):
        rows = data[data.series == schedule]
        middle.plot(rows.step[:31], rows.kappa[:31], **style.line(series))
        right.semilogy(rows.step, rows.mse, label=label, **style.line(series))
    middle.set(xlabel="step", ylabel=r"$\kappa = \lambda/\tau$", title="(b) Threshold")
    right.set(xlabel="step", ylabel="mean squared error", title="(c) Error")
    left.legend(loc="lower right")
    right.legend(loc="lower left", handlelength=1.5)
    return figure
