"""A fixed point of AMP is the minimiser.

The noisy ℓ₁ problem (density 0.1, α = 0.5, γ = 0.02) on one dense matrix with N = 2,000. (a) AMP's
own relative changes in x, z and the threshold. (b) The KKT residual and the duality gap of each
iterate, which `certify` computes from A, y and x alone.
"""

import pandas as pd

import theory as th
from experiments._setting import LASSO, NOISY
from theory.base import style

OWN = {"x_residual": "$x$", "z_residual": "$z$", "lam_residual": r"$\lambda$"}
CERTIFIED = {"kkt": "KKT residual", "gap": "duality gap"}


def compute():
    A, y, _ = NOISY.sample(2000)

    def observe(state):
        certificate = th.certify(A, y, state.x, LASSO.penalty, LASSO.gamma)
        return {"kkt": certificate.residual, "gap": certificate.gap}

    history = th.run(LASSO, A, y, steps=200, tol=0, observe=observe).table()
    return pd.DataFrame(history)[["step", *OWN, *CERTIFIED]]


def claims(data):
    last = data.iloc[-1]
    return {
        "AMP comes to rest": (last[list(OWN)] < 1e-14).all(),
        "its end point is optimal to rounding": last.kkt < 1e-12 and last.gap < 1e-10,
        "its start is not": data.kkt[0] > 0.1,
    }


def plot(data):
    figure, axes = style.panels(2, sharey=True)
    titles = "(a) Change in one step", "(b) Distance from optimality"
    for ax, names, title in zip(axes, (OWN, CERTIFIED), titles, strict=True):
        for series, (column, label) in enumerate(names.items()):
            shown = data[column].where(data[column] > 0)
            ax.semilogy(data.step, shown, label=label, **style.line(series))
        ax.set(xlabel="step", title=title, ylim=(1e-18, 1e4))
        ax.legend()
    axes[0].set(ylabel="residual")
    return figure
