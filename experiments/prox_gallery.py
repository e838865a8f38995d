"""Prox maps derived from their formulas.

Each panel is η(h; λ) at λ = 0.5 and λ = 4, beside the identity in grey. A gap in a curve is a jump.
No prox here is written by hand, and each is checked against a search over x.
"""

import numpy as np
import pandas as pd

import theory as th
from theory.base import style
from theory.terms.derivation import outline

PENALTIES = {
    "$|x|$": "abs(x)",
    "Huber": "huber",
    "hinge": "hinge",
    "$x^4$": "x**4",
    r"$\log\cosh x$": "log(cosh(x))",
    r"$x\log x$": "x*log(x)",
    r"$\ell_0$": "l0",
    "$|x|^{1/2}$": "abs(x)**(1/2)",
    "SCAD": "scad",
    "MCP": "mcp",
    r"$\log(|x| + 1.2\sqrt{\lambda})$": "log(abs(x) + 1.2*sqrt(lam))",
    "$(x^2 - 1)^2$": "(x**2 - 1)**2",
}
REACH = 6


def compute():
    tables, grid = [], np.linspace(-7, 7, 5601)
    for name, formula in PENALTIES.items():
        for lam in 0.5, 4.0:
            J = th.Penalty(formula).at(lam)
            h, eta = outline(J.graph(lam), REACH, points=80)
            searched = ((grid - h[:, None]) ** 2 / (2 * lam) + J(grid)).min(axis=1)
            excess = np.maximum((eta - h) ** 2 / (2 * lam) + J(eta) - searched, 0).round(12)
            columns = {"penalty": name, "lam": lam, "h": h, "eta": eta, "excess": excess}
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def claims(data):
    return {"no point of a fine grid beats any prox": data.excess.max() == 0}


def plot(data):
    figure, axes = style.panels(4, 3, height=1.55, sharex=True, sharey=True)
    for ax, name in zip(axes.flat, PENALTIES, strict=True):
        ax.axline((0, 0), slope=1, color="0.8", linewidth=0.6, linestyle="-")
        for series, (lam, rows) in enumerate(data[data.penalty == name].groupby("lam")):
            ax.plot(rows.h, rows.eta, label=rf"$\lambda = {lam:g}$", **style.line(series))
        ax.set(title=name, xlim=(-REACH, REACH), ylim=(-REACH, REACH))
    axes[0, 0].legend(handlelength=1.8)
    figure.supxlabel("$h$", fontsize=9)
    figure.supylabel(r"$\eta(h; \lambda)$", fontsize=9)
    return figure
