"""The derivation of a prox, as text, LaTeX or a plot."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from theory.base import style
from theory.base.results import Result, plain
from theory.base.threads import MPMATH_LOCK
from theory.symbolic.layout import GENERIC_LAM, Knot, Layout
from theory.terms.penalty import Penalty
from theory.terms.regimes import Case, Regime, regimes

_TIES = "at each h_k the minimisers on its two sides have the same objective"


@dataclass(frozen=True, repr=False, eq=False)
class Derivation(Result):
    formula: sp.Expr
    domain: sp.Set
    convex: bool
    breakpoints: list[sp.Expr]
    jump_lam: float  # the prox is continuous below it; infinite if it always is
    max_lam: float  # a prox exists below it
    regimes: list[Regime] = field(repr=False)
    penalty: Penalty = field(repr=False)

    def summary(self) -> str:
        lines = [
            f"J(x) = {self.penalty.formula}",
            f"domain: {_set_as_text(self.domain)}",
            f"convex: {'yes' if self.convex else 'no'}",
            f"breakpoints: {', '.join(map(_text, self.breakpoints)) or 'none'}",
            f"jumps: {self._jumps()}",
        ]
        if self.penalty.depends_on_lam:
            lines.append("lam in J is the threshold, by which the prox multiplies J once more")
        if self.max_lam < math.inf:
            lines.append(f"a prox exists only for lam < {self.max_lam:.10g}")
        for regime in self.regimes:
            lines.append(f"\nprox for {_range(regime, 'lam', str)}:")
            for case in regime.cases:
                rule = (
                    f"eta = {_text(case.prox)}"
                    if case.prox is not None
                    else f"eta solves {_text(case.equation)} = h"
                )
                lines += [
                    f"  {_range(case, 'h', _text)}:",
                    f"      {rule}",
                    f"      eta' = {_text(case.slope)}",
                ]
                lines += ["    (jump)"] * case.jumps_after
            lines += [f"  {_TIES}"] * _has_unsolved_jump(regime)
        return "\n".join(lines)

    def _jumps(self) -> str:
        if self.jump_lam == math.inf:
            return "never"
        return f"from lam = {self.jump_lam:.10g}" if self.jump_lam else "however small lam is"

    def latex(self) -> str:
        """An `aligned` environment, for use in mathematics mode with amsmath."""
        points = ", ".join(map(_latex, self.breakpoints)) or r"\text{none}"
        convexity = "convex" if self.convex else "not convex"
        lines = [
            rf"J(x) &= {_latex(self.formula)}",
            rf"&\text{{domain: }} {_latex(self.domain)}; \quad \text{{{convexity}}}; \quad "
            rf"\text{{breakpoints: }} {points}; \quad \text{{jumps: {self._jumps()}}}".replace(
                " lam ", r" $\lambda$ "
            ),
        ]
        for regime in self.regimes:
            where = _range(regime, r"\lambda", str)
            lines.append(rf"\eta(h; \lambda) &= {cases_as_latex(regime.cases)} \quad ({where})")
            lines.append(rf"\eta'(h; \lambda) &= {cases_as_latex(regime.cases, slope=True)}")
            lines += [rf"&\text{{{_TIES.replace('h_k', '$h_k$')}}}"] * _has_unsolved_jump(regime)
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def table(self) -> dict[str, Any]:
        rows = [
            (
                regime.lo,
                regime.hi,
                *(None if e is None else _text(e) for e in case[:5]),
                case.jumps_after,
            )
            for regime in self.regimes
            for case in regime.cases
        ]
        names = "lam_from", "lam_to", "h_from", "h_to", "prox", "equation", "slope", "jumps_after"
        return dict(zip(names, zip(*rows, strict=True), strict=True))

    def to_dict(self) -> dict[str, Any]:
        with MPMATH_LOCK:
            return super().to_dict() | {"cases": plain(self.table()), "latex": self.latex()}

    def _plot(self, ax: style.Axes) -> None:
        typical = self.jump_lam if 0 < self.jump_lam < math.inf else 0.5
        lams = min(typical, self.max_lam / 3) * np.array([0.4, 1.2, 2.5])
        corners = [abs(h) for s in self.penalty.graph(lams[-1]).segments for h in s.landmarks()]
        reach = 1.6 * max(corners, default=0) or 3.0
        ax.axline((0, 0), slope=1, color="0.8", linewidth=0.6, linestyle="-")
        for series, lam in enumerate(lams):
            curve = outline(self.penalty, lam, reach)
            ax.plot(*curve, label=rf"$\lambda = {lam:.3g}$", **style.line(series))
        title = style.literal(f"J(x) = {self.penalty.formula}")
        ax.set(
            xlabel="$h$", ylabel=r"$\eta(h;\lambda)$", title=title[:70] + "…" * (len(title) > 70)
        )
        ax.legend()


def derive(penalty: Penalty) -> Derivation:
    shape, found = penalty.shape(GENERIC_LAM), regimes(penalty)
    jumping = (r.lo for r in found if any(case.jumps_after for case in r.cases))
    varying = penalty.depends_on_lam
    return Derivation(
        penalty.expression,
        _domain(shape.layout),
        penalty.convex,
        [part.x for part in shape.layout.parts if isinstance(part, Knot)],
        next(jumping, math.inf) if varying or shape.jump_lam >= shape.max_lam else shape.jump_lam,
        (found[-1].hi if found else 0.0) if varying else shape.max_lam,
        found,
        penalty,
    )


def outline(penalty: Penalty, lam: float, reach: float, points: int = 201) -> tuple[Any, Any]:
    """(h, eta) for |h| <= reach, with sharp corners and a NaN in each jump, ready to draw."""
    graph = penalty.graph(float(lam))
    corners = np.array([s.h_hi for s in graph.segments if abs(s.h_hi) < reach])
    h = np.union1d(
        np.linspace(-reach, reach, points),
        np.append(corners - 1e-7 * reach, corners + 1e-7 * reach),
    )
    jumps = [jump.h for jump in graph.jumps if abs(jump.h) < reach]
    h = np.union1d(h, jumps)
    return h, np.where(np.isin(h, jumps), np.nan, penalty.prox(h, lam))


def cases_as_latex(cases: list[Case], slope: bool = False) -> str:
    def rule(case: Case) -> str:
        if slope or case.prox is not None:
            return _latex(case.slope if slope else case.prox)
        return rf"\text{{the root of }} {_latex(case.equation)} = h"

    if len(cases) == 1:
        return rule(cases[0])
    rows = (f"{rule(case)} & {_range(case, 'h', _latex)}" for case in cases)
    return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"


def _domain(layout: Layout) -> sp.Set:
    """Built in order, since SymPy cannot sort ends that contain lam."""
    runs: list[list[Any]] = []
    for part in layout.parts:
        closed = isinstance(part, Knot)
        lo, hi = (part.x, part.x) if isinstance(part, Knot) else (part.lo.x, part.hi.x)
        if runs and runs[-1][1] == lo and (closed or not runs[-1][3]):
            runs[-1][1::2] = hi, not closed
        else:
            runs.append([lo, hi, not closed, not closed])
    sets = [sp.Interval(*run) for run in runs]
    return sp.Union(*sets, evaluate=False) if len(sets) > 1 else sets[0]


def _set_as_text(domain: sp.Set) -> str:
    if isinstance(domain, sp.Union):
        return " or ".join(map(_set_as_text, domain.args))
    if not isinstance(domain, sp.Interval):
        return _text(domain)
    opening, closing = "(" if domain.left_open else "[", ")" if domain.right_open else "]"
    return f"{opening}{_text(domain.start)}, {_text(domain.end)}{closing}"


def _range(of: Case | Regime, variable: str, show: Callable[[Any], str]) -> str:
    lo, hi = (f"{end:.10g}" if isinstance(end, float) else show(end) for end in (of.lo, of.hi))
    if of.hi in (sp.oo, math.inf):
        return f"{variable} > {lo}" if of.lo != -sp.oo else f"all {variable}"
    return f"{variable} < {hi}" if of.lo == -sp.oo else f"{lo} < {variable} < {hi}"


def _has_unsolved_jump(regime: Regime) -> bool:
    return any(_text(case.hi).startswith("h_") for case in regime.cases)


def _short(expression: Any) -> Any:
    return expression.xreplace({f: sp.Float(f, 12) for f in expression.atoms(sp.Float)})


def _text(expression: Any) -> str:
    with MPMATH_LOCK:
        return str(_short(expression))


def _latex(expression: Any) -> str:
    names = {s: r"\lambda" for s in expression.free_symbols if s.name == "lam"}
    with MPMATH_LOCK:
        return sp.latex(_short(expression), symbol_names=names)
