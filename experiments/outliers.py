"""Three losses under outliers, against the Bayes bound.

A standard Gaussian signal at α = 3. The noise has variance 0.1, except for a share of outliers with
variance 100. Each loss has a ridge penalty, at the γ of least error. The Bayes line is AMP with the
true prior and channel. Markers are AMP after 30 steps at N = 5,000 (geometric means of 6 trials,
two standard errors).
"""

import pandas as pd

import theory as th
from experiments._setting import plot_losses, simulated
from theory.base import style

PRIOR = th.Prior.bernoulli_gaussian(1)
LOSSES = {"square": None, "Huber, $\\delta = 1$": th.Loss("huber", delta=1), "absolute": "absolute"}
SHARES = 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5


def compute():
    rows = []
    for index, share in enumerate(SHARES):
        noise = th.Prior.mixture([1 - share, share], [0, 0], [0.1, 100])
        model = th.Model(PRIOR, 3, channel=th.Channel("z + w", noise=noise))
        methods = {"Bayes": th.AMP(th.Bayes(PRIOR), loss=th.Bayes(model.channel))}
        for name, loss in LOSSES.items():
            methods[name] = th.AMP(
                "ridge", th.best_gamma("ridge", model, loss=loss).gamma, loss=loss
            )
        for name, amp in methods.items():
            mse = th.predict(amp, model, 0).end_point.mse
            rows.append({"loss": name, "share": share, "gamma": amp.gamma, "mse": mse})
            if index % 3 == 0:
                trials = simulated(amp, model, n=5000, steps=30, trials=6)
                rows[-1] |= {column: values[-1] for column, values in trials.items()}
    return pd.DataFrame(rows)


def claims(data):
    mse = data.pivot(index="share", columns="loss", values="mse")
    huber = mse[list(LOSSES)[1]]
    return {
        "no loss beats the Bayes bound": (mse.idxmin(axis=1) == "Bayes").all(),
        "1% of outliers triple the square loss's error over Huber's": (
            mse.square[0.01] > 3 * huber[0.01]
        ),
        "Huber beats the absolute loss at few outliers, and not at many": (
            huber[0.001] < mse.absolute[0.001] and huber[0.3] > mse.absolute[0.3]
        ),
        "the trials are within 15%": (data.observed / data.mse - 1).abs().max() < 0.15,
    }


def plot(data):
    figure, ax = style.panels(height=3)
    plot_losses(ax, data, "share", "mse")
    ax.set(xlabel="share of outliers", ylabel="mean squared error")
    ax.legend()
    return figure
