"""The phase diagram of ℓ₁ recovery by AMP.

(a) Noiseless Bernoulli–Gaussian signals at N = 500, with 10 trials of up to 1,000 steps in each
cell. The cells of a row share their matrices.
(b) 100 instances at α = 0.95 and density 0.1. The
literal rule lets the threshold fall to nothing, and then diverges on a matrix whose largest
singular value lies beyond the edge 1 + √α that it has as N → ∞. The default rule does not.
"""

import numpy as np
import pandas as pd

import theory as th
from theory.base import style
from theory.studies.sweeping import plot_phase

SCHEDULES = {"bp": "literal rule", "stable": "default"}


def one_instance(seed, alpha=0.95):
    A, y, x0 = th.Model(th.Prior.bernoulli_gaussian(0.1), alpha).sample(500, seed)
    errors = {
        schedule: np.mean((th.run(th.AMP("abs(x)", schedule=schedule), A, y, 100, 0).x - x0) ** 2)
        for schedule in SCHEDULES
    }
    return {"norm": np.linalg.norm(A, 2) / (1 + alpha**0.5), **errors}


def compute():
    alphas, densities = np.arange(1, 21) / 20, np.arange(1, 15) / 20
    found = th.phase_diagram(th.AMP("abs(x)"), alphas, densities, n=500, trials=10, steps=1000)
    lines = pd.DataFrame(found.transitions).assign(density=densities, predicted=found.predicted)
    cells = pd.DataFrame(found.table()).merge(lines, on="density")
    return pd.concat([cells, pd.DataFrame(map(one_instance, range(100)))])


def claims(data):
    margin, lines = data.alpha - data.predicted, data.groupby("density").first()
    return {
        "the literal rule fails on some matrices, all beyond 99.5% of the edge": (
            data.norm[data.bp > 1e-6].min() > 0.995
        ),
        "the default rule recovers on every matrix": data.stable.max() < 1e-6,
        "no trial diverges": data.diverged.sum() == 0,
        "0.25 above the line every trial recovers": data.success[margin > 0.25].min() == 1,
        "0.1 below the line under 1% recover": data.success[margin < -0.1].mean() < 0.01,
        "0.1 above the line over 90% recover": data.success[margin > 0.1].mean() > 0.9,
        "the 50% line is within 0.03 on average": (
            (lines.centre - lines.predicted).abs().mean() < 0.03
        ),
    }


def plot(data):
    figure, (ax, right) = style.panels(2, height=3.1, width_ratios=[2, 1])
    right.axvline(1, color="0.6", linewidth=0.6, linestyle="-")
    for series, (schedule, label) in enumerate(SCHEDULES.items(), 1):
        right.semilogy(data.norm, data[schedule], label=label, **style.points(series))
    right.legend(loc="upper left")
    right.set(xlabel=r"$\|A\|/(1 + \sqrt{\alpha})$", ylabel="error after 100 steps")
    right.set(title=r"(b) Two rules at $\alpha = 0.95$")
    ax.set(title="(a) Exact recovery")
    data = data.dropna(subset="alpha")
    success = data.pivot(index="alpha", columns="density", values="success")
    lines = data.groupby("density").first()
    fits = lines[["centre", "centre_low", "centre_high"]].to_numpy()
    axes = success.index.to_numpy(), success.columns.to_numpy()
    plot_phase(ax, *axes, success.to_numpy(), lines.predicted.to_numpy(), fits)
    return figure
