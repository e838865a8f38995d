"""Where Bayes-optimal AMP recovers a signal through a channel without noise.

(a) The perceptron: entries ±1, and y = sign(z). (b) One-bit sensing: the same, with nine entries in
ten zero. (c) Phase retrieval: Gaussian entries and y = |z|, from a start with an overlap of 0.05.
The line is the error at which state evolution ends, over the signal's power. In the shaded range
the data determine the signal, but AMP does not find it. Markers are single trials, four at each α,
after 100 steps at N = 4,000.
"""

import numpy as np
import pandas as pd

import theory as th
from theory.base import style

SETTINGS = {
    "(a) Perceptron": (th.Prior.sparse(1, [-1, 1]), "sign(z)", None),
    "(b) One-bit sensing": (th.Prior.sparse(0.1, [-1, 1]), "sign(z)", None),
    "(c) Phase retrieval": (th.Prior.bernoulli_gaussian(1), "abs(z)", 0.05),
}
SIMULATED = 0.5, 0.7, 0.9, 1.1, 1.25  # shares of AMP's threshold


def compute():
    rows = []
    for name, (prior, channel, overlap) in SETTINGS.items():
        amp = th.AMP(th.Bayes(prior), loss=th.Bayes(th.Channel(channel)))
        lines = {
            line: th.critical_alpha(amp, prior, channel=channel, line=line)
            for line in ("reached", "information")
        }
        for share in sorted({*SIMULATED, 0.3, 0.4, 0.55, 0.6, 0.8, 0.85, 0.94, 0.97, 0.99, 0.998}):
            model = th.Model(prior, share * lines["reached"], channel=channel)
            mse = th.predict(amp, model, 0, overlap=overlap).end_point.mse / prior.power
            trials = [np.nan]
            if share in SIMULATED:
                runs = th.simulate(amp, model, n=4000, steps=100, trials=4, overlap=overlap)
                trials = runs.mse[:, -1] / prior.power
            row = {"setting": name, **lines, "alpha": model.alpha, "mse": mse}
            rows += [row | {"observed": observed} for observed in trials]
    return pd.DataFrame(rows)


def claims(data):
    above, trials = data.alpha > data.reached, data.observed.notna()
    miss = (data.observed - data.mse)[trials & ~above].groupby([data.setting, data.alpha]).mean()
    return {
        "each setting has a hard phase": (data.information < 0.95 * data.reached).all(),
        "state evolution recovers just where the threshold says": (above == (data.mse == 0)).all(),
        "10% above the threshold every trial recovers": data.observed[above].max() < 1e-3,
        "10% below it none does": data.observed[~above].min() > 1e-2,
        "there the mean error is within a tenth of the power": miss.abs().max() < 0.1,
    }


def plot(data):
    figure, axes = style.panels(3, height=2.4, sharey=True)
    for ax, (name, rows) in zip(axes, data.groupby("setting"), strict=True):
        reached, information = rows.reached.iloc[0], rows.information.iloc[0]
        below = rows[rows.alpha < reached]
        ax.axvspan(information, reached, color="0.9", label="hard phase")
        alphas, errors = (
            [*below.alpha, reached, reached, rows.alpha.max()],
            [*below.mse, below.mse.iloc[-1], 0, 0],
        )
        ax.plot(alphas, errors, label="state evolution", **style.line(0))
        ax.plot(rows.alpha, rows.observed, label="trials", **style.points(1))
        ax.set(xlabel=r"$\alpha$", title=name)
    axes[0].set(ylabel="error over the signal's power")
    axes[0].legend(loc="lower left", handlelength=1.2)
    return figure
