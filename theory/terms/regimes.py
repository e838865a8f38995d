"""The prox as formulas in h and lam, for each range of lam in which its form stays the same."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp

from theory.base.errors import InputError, NoProxError
from theory.symbolic import closed_form
from theory.symbolic.effort import analysing, factored
from theory.symbolic.language import LAM, H, X
from theory.symbolic.layout import Knot
from theory.terms.graph import Graph
from theory.terms.shape import Shape

ShapeAt = Callable[[float], Shape]  # of a penalty, given lam
ETA = sp.Symbol("eta", real=True)
_SCAN = np.geomspace(1.01e-8, 1.01e8, 33)


class Case(NamedTuple):
    """For h between `lo` and `hi`: eta = `prox`, or else the root of `equation` = h."""

    lo: sp.Expr
    hi: sp.Expr
    prox: sp.Expr | None
    equation: sp.Expr
    slope: sp.Expr
    jumps_after: bool


class Regime(NamedTuple):
    lo: float
    hi: float
    cases: list[Case]


def regimes(shape_at: ShapeAt) -> list[Regime]:
    """Changes of form are looked for between lam = 1e-8 and 1e8."""
    forms = [_form(shape_at, lam) for lam in _SCAN.tolist()]
    ends = [0.0]
    for i in np.flatnonzero([a != b for a, b in zip(forms, forms[1:], strict=False)]):
        lo = float(_SCAN[i])
        while _form(shape_at, lo) != forms[i + 1] and len(ends) < 20:
            ends.append(_change(shape_at, lo, float(_SCAN[i + 1])))
            lo = ends[-1] * (1 + 1e-5)
    found = []
    for lo, hi in zip(ends, [*ends[1:], math.inf], strict=True):
        inner = np.geomspace(lo or min(hi, 10) / 100, min(hi, max(10, 100 * lo)), 5)[1:-1] * 1.0001
        if _form(shape_at, inner[1]) is not None:
            found.append(
                Regime(lo, hi, _cases([Graph(shape_at(lam), lam) for lam in inner.tolist()]))
            )
    return found


def _form(shape_at: ShapeAt, lam: float) -> Any:
    try:
        shape = shape_at(lam)
    except NoProxError:
        return None
    if not shape.has_prox(lam):
        return None
    graph = Graph(shape, float(lam))
    return [id(_symbolic(graph, segment)) for segment in graph.segments], len(graph.jumps)


def _change(shape_at: ShapeAt, lo: float, hi: float) -> float:
    form = _form(shape_at, lo)
    while hi > lo * (1 + 1e-9):
        lo, hi = (
            (middle, hi) if _form(shape_at, middle := (lo * hi) ** 0.5) == form else (lo, middle)
        )
    shape = shape_at(hi)
    known = [lam for lam in (shape.jump_lam, shape.max_lam) if math.isclose(lam, hi, rel_tol=1e-6)]
    return known[0] if known and shape is shape_at(lo) else float(f"{hi:.8g}")


def _symbolic(graph: Graph, segment: Any) -> Any:
    index = next(i for i, part in enumerate(graph.shape.parts) if part is segment.part)
    return graph.shape.layout.parts[index]


def _cases(graphs: list[Graph]) -> list[Case]:
    graph = graphs[1]
    graphs = [other for other in graphs if len(other.segments) == len(graph.segments)]
    parts = [_symbolic(graph, segment) for segment in graph.segments]
    cases, lo = list[Case](), -sp.oo
    for i, (segment, part) in enumerate(zip(graph.segments, parts, strict=True)):
        jumps = any(
            jump.h == segment.h_hi or math.isclose(jump.h, segment.h_hi) for jump in graph.jumps
        )
        if segment.h_hi == math.inf:
            hi = sp.oo
        elif jumps:
            truth = [(0.0, g.lam, g.segments[i].h_hi) for g in graphs]
            tie = _matching(closed_form.switches(*parts[i : i + 2]), truth)
            hi = (
                sp.Symbol(f"h_{sum(case.jumps_after for case in cases) + 1}")
                if tie is None
                else tie
            )
        else:
            hi = (
                part.x + LAM * part.right
                if isinstance(part, Knot)
                else part.hi.x + LAM * part.hi.slope
            )
        truth = [(h, g.lam, g.segments[i].at(h)) for g in graphs for h in _inside(g.segments[i])]
        prox = _matching(closed_form.minimisers(part), truth)
        equation, slope = ETA, sp.S.Zero
        if not isinstance(part, Knot):
            equation = (X + LAM * part.slope.expression).subs(X, ETA)
            slope = 1 / (1 + LAM * part.curvature.expression.subs(X, ETA))
            slope = factored(slope) if segment.straight else slope
        cases.append(Case(lo, hi, prox, equation, slope, jumps))
        lo = hi
    return cases


def _inside(segment: Any) -> list[float]:
    lo, hi = segment.h_lo, segment.h_hi
    lo = lo if lo > -math.inf else min(hi, 0) - 5
    hi = hi if hi < math.inf else max(lo, 0) + 5
    return [lo + share * (hi - lo) for share in (0.03, 0.41, 0.93)]


def _matching(candidates: Iterable[sp.Expr], truth: list[tuple[float, float, float]]) -> Any:
    """The first candidate that reproduces every (h, lam, value), if there is one."""

    def agrees(candidate: sp.Expr) -> bool:
        f = sp.lambdify((H, LAM), candidate, "mpmath")
        with mpmath.workdps(40):
            errors = (
                abs(f(mpmath.mpf(h), mpmath.mpf(lam)) - x) / (1 + abs(x)) for h, lam, x in truth
            )
            return all(error < 1e-9 for error in errors)

    try:
        with analysing():
            return next((c for c in candidates if not c.has(sp.zoo, sp.nan) and agrees(c)), None)
    except InputError:
        return None
