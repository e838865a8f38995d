"""The ways in which a channel can give y. Its likelihood is a weighted sum of them."""

import functools
import math
from abc import abstractmethod
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import special

from theory.base.errors import InputError
from theory.models.noise import Density, Normal
from theory.models.smoothing import REACH, Evidence, Kernel, Trapezoid, added, at_point, in_interval
from theory.numerics.arithmetic import TINY, Array
from theory.symbolic.monotone import Monotone, Steps

_SPREAD = np.array([-9, -4, 0, 4, 9])  # widths about a feature
_CELLS = np.array([-4, -2, -1, 0, 1, 2, 4])
_MOST_LEVELS = 4096


class Source(Kernel):
    """y is a function of an outcome u, whose law given z is the kernel."""

    discrete = False
    analytic = False  # as far as is known
    sharpness = 1.0  # the least distance in z over which the kernel changes, but for jumps at 0

    @abstractmethod
    def outcomes(self, y: Array) -> Iterator[tuple[Array, Array, Array | float]]:
        """Rows that this source can give, a u that gives each, and log |du/dy| there."""

    @abstractmethod
    def rule(self, power: float) -> Array:
        """For z ~ N(0, power): the u to sum over and their weights, or the edges of panels."""

    def layers(self, variance: float) -> Array:
        """More edges, where a z that is known to this variance may lie on either of two pieces."""
        return np.empty(0)

    def reach(self, power: float) -> float:
        """The standard deviations of z ~ N(0, power) beyond which y^2 has no weight."""
        return 9.0

    def heavy(self, power: float) -> bool:
        """y^2 may have weight beyond the ends of the rule."""
        return False

    def response(self, u: Array) -> Array:
        """y, or NaN where u belongs to another source."""
        return u

    @abstractmethod
    def features(self, u: Array) -> tuple[Array, Array | float]:
        """For each row, the z at which the kernel peaks or changes, and over what distance."""

    def edges(self, u: Array, mean: Array, sd: Array) -> Array:
        places, widths = self.features(u)
        return lattice_about((places - mean[:, None]) / sd[:, None], widths / sd[:, None])

    def trapezoid(self, u: Array, mean: Array, sd: Array) -> Trapezoid | None:
        """Wide enough that the Gaussian's tail times the kernel's peak is lost in rounding."""
        if not self.analytic:
            return None
        places, widths = self.features(u)
        z = np.hstack([mean[:, None], np.where(np.isfinite(places), places, mean[:, None])])
        logs, t = self.log(u[:, None], z), (z - mean[:, None]) / sd[:, None]
        reach = sd * np.sqrt(REACH**2 + 2 * (logs.max(axis=1) - (logs - t * t / 2).max(axis=1)))
        finest = np.min(
            np.broadcast_to(widths, places.shape), 1, where=widths > 0, initial=math.inf
        )
        return Trapezoid(-reach, reach, 1 / np.hypot(2 / sd, 2.5 / finest), proven=False)


def spread(places: Array, widths: Array | float, steps: Array = _SPREAD) -> Array:
    """Points on both sides of each place, by row."""
    return (places[..., None] + np.multiply.outer(widths, steps)).reshape(len(places), -1)


def lattice_about(places: Array, widths: Array | float) -> Array:
    """Edges that resolve features of these widths, in standard deviations of a Gaussian.

    They lie on halvings of the Gaussian's own, so that most coincide. A width of 0 marks a break.
    """
    cell = 3 * 2.0 ** np.minimum(np.floor(np.log2(np.multiply(widths, 4 / 3))), 0)
    return spread(np.where(cell > 0, np.round(places / cell) * cell, places), cell, _CELLS)


def _behind(points: Array, noise: Normal | Density) -> tuple[Array, Array]:
    """The features in z of a kernel that is the noise's law about each of the points."""
    marks = np.append(noise.breaks, noise.centre)
    widths = np.append(np.zeros(len(noise.breaks)), noise.width)
    return spread(points, -1.0, marks), np.tile(widths, points.shape[1])


def _clear_of(breaks: Array, points: Array) -> Array:
    """A scale whose Gaussians, of a fiftieth of its size, do not feel the nearest break."""
    return 5 * np.abs(points[..., None] - breaks).min(axis=-1, initial=math.inf)


class Levels(Source):
    """y = f(z + w) where f is flat. The outcome is the number of the piece."""

    discrete = True

    def __init__(self, steps: Steps, noise: Normal | Density) -> None:
        order = steps.values.argsort(kind="stable")
        self.values, self.ends, self.complete = (
            steps.values[order],
            steps.ends[order],
            steps.complete,
        )
        self.analytic = not len(noise.breaks)
        self.noise, jumps = noise, self.ends[np.isfinite(self.ends)]
        self.sharpness = noise.width if (jumps - noise.centre).any() else math.inf
        # A y may have been rounded otherwise than its level, but not so far as towards the next.
        self._slack = 1e-12 * min(np.diff(np.unique(self.values)), default=0)

    def outcomes(self, y: Array) -> Iterator[tuple[Array, Array, float]]:
        slack = self._slack + 1e-14 * np.abs(y)
        first, last = (
            self.values.searchsorted(y - slack),
            self.values.searchsorted(y + slack, "right"),
        )
        for later in range((last - first).max(initial=0)):
            yield (rows := np.flatnonzero(first + later < last)), first[rows] + later, 0.0

    def rule(self, power: float) -> Array:
        lo, hi = self.noise.extent[[0, -1]] + np.array([-9, 9]) * power**0.5
        u = np.flatnonzero((self.ends[:, 1] >= lo) & (self.ends[:, 0] <= hi))
        listed = self.complete or np.diff(self.ends[u]).sum() >= hi - lo
        if len(u) > _MOST_LEVELS or not listed:
            raise InputError(
                f"y takes more than {_MOST_LEVELS} values, which are too many to average over; "
                "round more coarsely, or clip with max and min"
            )
        return np.array([u, np.ones(len(u))])

    def response(self, u: Array) -> Array:
        return self.values[u.astype(int)]

    def features(self, u: Array) -> tuple[Array, Array]:
        return _behind(self.ends[u.astype(int)], self.noise)

    def scale(self, u: Array, z: Array) -> Array | float:
        clear = _clear_of(self.noise.breaks, self.ends[u.astype(int)] - z[:, None])
        return np.minimum(self.noise.width / 3, clear.min(axis=1))

    def log(self, u: Array, z: Array) -> Array:
        assert isinstance(self.noise, Density)
        return self.noise.log_chance(*(end[u.astype(int)] - z for end in self.ends.T))

    def smoothed(self, u: Array, mean: Array, variance: float) -> Evidence:
        if isinstance(self.noise, Density):
            return super().smoothed(u, mean, variance)
        lo, hi = (end[u.astype(int)] - self.noise.centre - mean for end in self.ends.T)
        return in_interval(lo, hi, variance + self.noise.variance)


class Logistic(Levels):
    """The sign of z plus logistic noise, whose kernel is analytic."""

    def log(self, u: Array, z: Array) -> Array:
        margin = (2 * u - 1) * z
        return np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))

    def scale(self, u: Array, z: Array) -> float:
        return 1.0

    def trapezoid(self, u: Array, mean: Array, sd: Array) -> Trapezoid:
        sign = 2 * u - 1
        mode = sign * np.clip(-sign * mean, 0, sd * sd)  # to within a fraction of sd
        # The poles at z = i pi allow a step of 1/2.
        return Trapezoid(mode - 9 * sd, mode + 9 * sd, np.minimum(0.7 * sd, 0.5))


class _Continuous(Source):
    """y has a density, and comes of the pieces of f and of noise."""

    def __init__(self, pieces: list[Monotone], noise: Normal | Density) -> None:
        self.pieces, self.noise, self.sharpness = pieces, noise, noise.width
        ends = np.unique([(piece.lo, piece.hi) for piece in pieces])
        self.knots = ends[np.isfinite(ends)]
        self.analytic = not len(noise.breaks)

    def reach(self, power: float) -> float:
        return _gaussian_edges(self.pieces, power)[-1] / power**0.5 if power else 9.0

    def heavy(self, power: float) -> bool:
        return self.noise.heavy or self.reach(power) > 35


class Slopes(_Continuous):
    """y = f(z + w) where f is not flat. The outcome is z + w."""

    def outcomes(self, y: Array) -> Iterator[tuple[Array, Array, Array]]:
        for piece in self.pieces:
            if len(rows := np.flatnonzero((piece.least <= y) & (y <= piece.greatest))):
                u = piece.inverse(y[rows])
                # At a turning point the density is infinite, and its derivatives are not.
                yield rows, u, -np.log(np.clip(np.abs(piece.slope(u, 1.0)), TINY, 1 / TINY))

    def rule(self, power: float) -> Array:
        if isinstance(noise := self.noise, Normal):
            edges = noise.centre + _gaussian_edges(self.pieces, power + noise.variance)
        else:
            places = np.array([[noise.centre, *noise.breaks, *noise.extent[[0, -1]]]])
            around = spread(places, 1.0, _gaussian_edges(self.pieces, power))
            edges = np.union1d(noise.extent, around)
        return np.union1d(edges, np.clip(self.knots, edges[0], edges[-1]))

    def layers(self, variance: float) -> Array:
        blur = math.hypot(variance**0.5, self.sharpness)
        return np.add.outer(self.knots, blur * np.array([-6, -1.5, 1.5, 6])).ravel()

    def response(self, u: Array) -> Array:
        return _value(self.pieces, u)

    def features(self, u: Array) -> tuple[Array, Array]:
        return _behind(u[:, None], self.noise)

    def scale(self, u: Array, z: Array) -> Array:
        return np.minimum(self.noise.width / 3, _clear_of(self.noise.breaks, u - z))

    def log(self, u: Array, z: Array) -> Array:
        return self.noise.log_density(u - z)

    def smoothed(self, u: Array, mean: Array, variance: float) -> Evidence:
        if isinstance(self.noise, Density):
            return super().smoothed(u, mean, variance)
        return at_point(u - self.noise.centre - mean, variance + self.noise.variance)


class Blurred(_Continuous):
    """y = f(z) + w, where w has a density. The outcome is y."""

    def __init__(self, pieces: list[Monotone], noise: Normal | Density) -> None:
        super().__init__(pieces, noise)
        self.analytic &= len({piece.value.expression for piece in pieces}) == 1

    def outcomes(self, y: Array) -> Iterator[tuple[Array, Array, float]]:
        lo, hi = self.noise.bounds
        reached = [(lo + piece.least <= y) & (y <= hi + piece.greatest) for piece in self.pieces]
        yield (rows := np.flatnonzero(np.any(reached, axis=0))), y[rows], 0.0

    def rule(self, power: float) -> Array:
        z = _gaussian_edges(self.pieces, power)
        values = _value(self.pieces, z)
        noise, ends = self.noise, np.array([(p.least, p.greatest) for p in self.pieces])
        ends = np.unique(np.clip([*ends.flat, -math.inf, math.inf], values.min(), values.max()))
        # The density of y is smooth over the width of the noise, but for its breaks.
        cells = np.append(ends[:, None] / (cell := 3 * noise.width) + _CELLS, values / cell)
        soft = noise.centre + cell * np.round(cells)
        far = noise.extent[np.abs(noise.extent - noise.centre) > 4 * cell]
        tails = far + np.where(far < noise.centre, ends[0], ends[-1])
        return np.unique(np.concatenate([soft, tails, ends[:, None] + noise.breaks], axis=None))

    def features(self, u: Array) -> tuple[Array, Array]:
        u, place = np.unique(u, return_inverse=True)
        y, blur = _behind(u[:, None], self.noise)
        places, widths = [np.tile(self.knots, (len(u), 1))], [np.zeros((len(u), len(self.knots)))]
        for piece in (piece for piece in self.pieces if not piece.flat):
            nearest = y.clip(piece.least, piece.greatest)
            z, below, above = piece.inverse(np.array([nearest, nearest - blur, nearest + blur]))
            gaps = np.abs([z - below, z - above])
            inner = (piece.least < y - blur) & (y + blur < piece.greatest)
            places.append(z)
            widths.append(np.where(inner, gaps.min(axis=0), gaps.max(axis=0)))
        return np.hstack(places)[place], np.hstack(widths)[place]

    def scale(self, u: Array, z: Array) -> Array:
        below, here, above = (_value(self.pieces, z + step) for step in (-1e-3, 0, 1e-3))
        slope = 1e3 * np.maximum(np.abs(above - here), np.abs(here - below))
        in_y = np.minimum(self.noise.width / 3, _clear_of(self.noise.breaks, u - here))
        return np.fmin(np.fmin(in_y / slope, 0.3), _clear_of(self.knots, z))

    def log(self, u: Array, z: Array) -> Array:
        return self.noise.log_density(u - _value(self.pieces, z))

    def smoothed(self, u: Array, mean: Array, variance: float) -> Evidence:
        if isinstance(noise := self.noise, Density) or not all(p.straight for p in self.pieces):
            return super().smoothed(u, mean, variance)
        return functools.reduce(added, (_on_line(p, noise, u, mean, variance) for p in self.pieces))


def _on_line(piece: Monotone, noise: Normal, y: Array, mean: Array, variance: float) -> Evidence:
    """The density of y if the piece were the whole line, times the chance that z is then in it."""
    a = piece.slope(0.0, 1.0)
    total = noise.variance + a * a * variance
    line = at_point(y - noise.centre - piece.value(0.0, 1.0) - a * mean, total)
    moved, kept = mean + a * variance * line.slope, noise.variance / total
    log, slope, precision = in_interval(piece.lo - moved, piece.hi - moved, variance * kept)
    return Evidence(
        line.log + log, a * line.slope + kept * slope, a * a / total + kept**2 * precision
    )


class Counts(Source):
    """y is Poisson with the rate e^z. Its kernel extends to every positive y."""

    discrete = True

    def outcomes(self, y: Array) -> Iterator[tuple[Array, Array, float]]:
        yield (rows := np.flatnonzero(y >= 0)), y[rows], 0.0

    def reach(self, power: float) -> float:
        return 8.5 + 2 * power**0.5

    def rule(self, power: float) -> Array:
        """Every small count, and then ever longer strides, over which the terms are analytic."""
        if power > 100:
            raise InputError(f"the rate e^z of Poisson counts overflows where E x^2 = {power:g}")
        largest = math.exp(2 * power + 8 * power**0.5)  # rate at which y^2 has weight
        t = np.arange(-30, 20 + 5 * math.log(largest)) / 5
        extra = np.exp(t - np.exp(-t))
        y, weights = np.arange(len(t)) + extra, 1 + extra * (1 + np.exp(-t)) / 5
        return np.array([y, weights])[:, y < largest + 8 * largest**0.5 + 15]

    def features(self, u: Array) -> tuple[Array, Array]:
        return np.log(count := np.maximum(u, 1)[:, None]), count**-0.5

    def scale(self, u: Array, z: Array) -> Array:
        return (1 + u + np.exp(z)) ** -0.5

    def log(self, u: Array, z: Array) -> Array:
        """Measured from the peak, whose height is by Stirling's series where it would cancel."""
        count = np.maximum(u, 1)
        series = (1 / (30 * count**2) - 1) / (12 * count) - np.log(2 * math.pi * count) / 2
        peak = np.where(u > 300, series, u * np.log(count) - count - special.gammaln(u + 1))
        gap = z - np.log(count)
        return peak + u * gap - count * np.expm1(gap)

    def smoothed(self, u: Array, mean: Array, variance: float) -> Evidence:
        """A huge count fixes z more finely than floats can follow, and its kernel is Gaussian."""
        huge, found = u * min(variance, 1) > 1e6, np.empty((3, len(u)))
        centre, blur = special.digamma(u[huge]), 1 / (u[huge] - 0.5)
        found[:, huge] = at_point(centre - mean[huge], variance + blur)
        found[0, huge] -= np.log(u[huge])
        if not huge.all():
            found[:, ~huge] = super().smoothed(u[~huge], mean[~huge], variance)
        return Evidence(*found)

    def trapezoid(self, u: Array, mean: Array, sd: Array) -> Trapezoid:
        variance = sd * sd
        pull = special.wrightomega(
            mean + variance * u + np.log(variance)
        )  # variance times the rate
        mode = np.where(pull > 1, np.log(pull / variance) - mean, variance * u - pull)
        width, drop = sd / np.sqrt(1 + pull), REACH**2 / 2 * variance / pull
        left = np.fmin(REACH * sd, (drop + np.sqrt(drop * (drop + 8))) / 2)
        right = np.fmin(REACH * width, np.log(2 + 2 * drop) + 1)
        # exp(-e^z) is bounded in a strip of half-width pi/2, which allows a step of 1/4.
        return Trapezoid(mode - left, mode + right, 1 / np.hypot(1.4 / width, 3.6))


def _value(pieces: list[Monotone], z: Array) -> Array:
    whole = pieces[0].lo == -pieces[-1].hi == -math.inf and all(
        a.hi == b.lo and a.value.expression == b.value.expression for a, b in pairwise(pieces)
    )
    if whole:
        return pieces[0].value(z, 1.0)
    values = np.full(z.shape, math.nan)
    for piece in pieces:
        inside = (piece.lo <= z) & (z < piece.hi)
        values[inside] = piece.value(z[inside], 1.0)
    return values


def _gaussian_edges(pieces: list[Monotone], power: float) -> Array:
    """For z ~ N(0, power), as far out as f(z)^2 has weight."""
    t = np.arange(-36.0, 37, 3)
    weights = 2 * np.log(np.abs(_value(pieces, t * power**0.5))) - t * t / 2
    reach = np.abs(t[weights > np.fmax.reduce(weights) - REACH**2 / 2]).max(initial=6) + 3
    return t[np.abs(t) <= reach] * power**0.5
