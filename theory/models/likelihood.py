"""Z(y; mean, variance): the chance or the density of y when z ~ N(mean, variance)."""

import math
from collections.abc import Iterator

import numpy as np
import sympy as sp

from theory.base.errors import InputError
from theory.models.noise import Density, Noise, Normal
from theory.models.smoothing import Evidence, added
from theory.models.sources import Blurred, Counts, Levels, Logistic, Slopes, Source, spread
from theory.numerics.arithmetic import Array, exact
from theory.symbolic.language import W, Z
from theory.symbolic.monotone import (
    Steps,
    monotone_pieces,
    noise_after,
    noise_inside,
    rounded_steps,
)

LEAST_VARIANCE = 1e-200  # stands for 0, where the limit is meant
_MOST_PARTS = 1000
_BLOCK = 2**10  # rows, whose quadrature nodes then stay in the cache


class Likelihood:
    """A mixture of sources. A y that has a chance of its own owes nothing to a density."""

    def __init__(self, sources: list[tuple[float, Source]]) -> None:
        self.sources = sorted(sources, key=lambda pair: not pair[1].discrete)

    @classmethod
    def of(cls, formula: sp.Expr, noise: Noise, name: str | None) -> "Likelihood":
        if name == "poisson":
            return cls([(1.0, Counts())])
        if len(parts := noise.parts()) > _MOST_PARTS:
            raise InputError(f"its noise has more than {_MOST_PARTS} atoms")
        if name == "logistic":
            return cls([(1.0, Logistic(Steps.of(monotone_pieces(sp.sign(Z))), parts[0][1]))])
        return cls([(p, source) for p, part in parts for source in _sources(formula, part)])

    def _outcomes(self, y: Array) -> Iterator[tuple[Source, Array, Array, Array]]:
        """Each source, rows that it can give, their outcomes, and the log of their weights."""
        atom = np.zeros(len(y), dtype=bool)
        for weight, source in self.sources:
            for rows, u, stretch in source.outcomes(y):
                atom[rows] |= source.discrete
                if (own := atom[rows] == source.discrete).any():
                    yield source, rows[own], u[own], (math.log(weight) + stretch + 0 * u)[own]

    @np.errstate(all="ignore")
    def __call__(self, y: Array, mean: Array, variance: float) -> Evidence:
        """log Z and its derivatives in the mean, which are NaN for a y that cannot be."""
        shape = np.broadcast(y, mean).shape
        y, mean = (np.broadcast_to(part, shape).ravel() for part in (y, mean))
        if not 0 <= variance < math.inf:  # the run ends as diverged
            return Evidence(*np.full((3, *shape), math.nan))
        found = np.repeat([[-math.inf], [math.nan], [math.nan]], len(y), axis=1)
        for source, rows, u, weights in self._outcomes(y):
            new = smoothed(source, u, mean[rows], variance)
            new = new._replace(log=new.log + weights)
            first = np.isnan(found[1, rows]).all()
            found[:, rows] = new if first else added(Evidence(*found[:, rows]), new)
        return Evidence(*found.reshape(3, *shape))

    @np.errstate(all="ignore")
    def gives(self, y: Array) -> Array:
        """Whether each y is possible."""
        possible = np.zeros(y.size, dtype=bool)
        for _, rows, _, _ in self._outcomes(y.ravel()):
            possible[rows] = True
        return possible.reshape(y.shape)

    @np.errstate(all="ignore")
    def landmarks(self, y: Array, variance: float) -> Array:
        """For each row, means about which Z changes. NaN fills what is missing."""
        found, filled = np.empty((len(y), 0)), np.zeros(len(y), dtype=int)
        for source, rows, u, _ in self._outcomes(y):
            places, widths = source.features(u)
            marks = spread(places, np.hypot(widths, variance**0.5), np.array([-4, 0, 4]))
            columns = filled[rows, None] + np.arange(marks.shape[1])
            more = max(columns.max() + 1 - found.shape[1], 0)
            found = np.hstack([found, np.full((len(y), more), math.nan)])
            found[rows[:, None], columns], filled[rows] = marks, columns[:, -1] + 1
        return found


def smoothed(source: Source, u: Array, mean: Array, variance: float) -> Evidence:
    """The law of a source's outcome, for vectors of any length."""
    found = np.full((3, len(u)), math.nan)
    finite = np.flatnonzero(np.isfinite(mean))
    for start in range(0, len(finite), _BLOCK):
        rows = finite[start : start + _BLOCK]
        found[:, rows] = source.smoothed(u[rows], mean[rows], max(variance, LEAST_VARIANCE))
    return Evidence(*found)


def _sources(formula: sp.Expr, noise: Normal | Density) -> list[Source]:
    if inside := noise_inside(formula):
        f, noise = inside[0], noise.times(inside[1])
    elif isinstance(noise, Normal) and not noise.variance:
        f, noise = formula.subs(W, sp.Rational(exact(noise.centre))), Normal(0.0, 0.0)
    elif after := noise_after(formula):
        return [Blurred(monotone_pieces(after[0]), noise.times(after[1]))]
    else:
        raise InputError(
            "noise with a density must be added to z, as in f(z + w), or to the result, as in "
            "f(z) + w; only noise that takes a few values may enter in any way"
        )
    if f.has(sp.floor):
        return [Levels(rounded_steps(f), noise)]
    pieces = monotone_pieces(f)
    flat, sloped = [p for p in pieces if p.flat], [p for p in pieces if not p.flat]
    levels: list[Source] = [Levels(Steps.of(flat), noise)] if flat else []
    return [*levels, Slopes(sloped, noise)] if sloped else levels
