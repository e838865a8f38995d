"""The problem that most figures share."""

import numpy as np

import theory as th
from theory.base import style

PRIOR = th.Prior.bernoulli_gaussian(0.1)
NOISY = th.Model(PRIOR, alpha=0.5, noise_var=4e-4)
LASSO = th.AMP("abs(x)", gamma=0.02)


def simulated(method, model, **options) -> dict:
    """The error by step."""
    return geometric_mean(th.simulate(method, model, **options).mse)


def geometric_mean(trials) -> dict:
    """And the standard error of its logarithm."""
    logs = np.log(trials)
    with np.errstate(invalid="ignore"):
        error = logs.std(axis=0, ddof=1) / len(logs) ** 0.5
    return {"observed": np.exp(logs.mean(axis=0)), "standard_error": error}


def plot_trials(ax, x, rows, series, label=None, relative_to=1) -> None:
    """`observed` with bars of two standard errors."""
    y, factor = rows.observed / relative_to, np.exp(2 * rows.standard_error)
    ax.errorbar(x, y, [y - y / factor, y * factor - y], label=label, **style.points(series))


def plot_losses(ax, data, x, y) -> None:
    """For each `loss`, its predicted line and its trials."""
    for series, (name, rows) in enumerate(data.groupby("loss", sort=False)):
        ax.loglog(rows[x], rows[y], **style.line(series))
        plot_trials(ax, rows[x], rows, series)
        ax.plot([], [], label=name, **style.points(series) | style.line(series))
