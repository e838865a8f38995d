"""The ways in which a channel can give y. Its likelihood is a weighted sum of them."""

import functools
import math
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy import special

from theory.models.noise import Density, Normal
from theory.models.smoothing import REACH, Evidence, Kernel, added, at_point, in_interval
from theory.numerics.arithmetic import TINY, Array
from theory.symbolic.monotone import Monotone

_SPREAD = np.array([-9, -4, 0, 4, 9])  # widths about a feature


class Source(Kernel):
    """y is a function of an outcome u, whose law given z is the kernel."""

    discrete = False
    sharpness = 1.0  # the least distance in z over which the kernel changes, but for jumps at 0

    @abstractmethod
    def outcomes(self, y: Array) -> Iterator[tuple[Array, Array, Array | float]]:
        """Rows that this source can give, a u that gives each, and log |du/dy| there."""

    @abstractmethod
    def rule(self, power: float) -> Array:
        """For z ~ N(0, power): the u to sum over and their weights, or the edges of panels."""

    def reach(self, power: float) -> float:
        """The standard deviations of z ~ N(0, power) beyond which y^2 has no weight."""
        return 9.0

    def response(self, u: Array) -> Array:
        """y, or NaN where u belongs to another source."""
        return u

    @abstractmethod
    def features(self, u: Array) -> tuple[Array, Array | float]:
        """For each row, the z at which the kernel peaks or changes, and over what distance."""

    def landmarks(self, u: Array) -> Array:
        return spread(*self.features(u))


def spread(places: Array, widths: Array | float, steps: Array = _SPREAD) -> Array:
    """Points on both sides of each place, by row."""
    return (places[..., None] + np.multiply.outer(widths, steps)).reshape(len(places), -1)


def _clear_of(breaks: Array, points: Array) -> Array:
    """A scale whose Gaussians, of a fiftieth of its size, do not feel the nearest break."""
    return 5 * np.abs(points[..., None] - breaks).min(axis=-1, initial=math.inf)


class Levels(Source):
    """y = f(z + w) where f is flat. The outcome is the number of the piece."""

    discrete = True

    def __init__(self, pieces: list[Monotone], noise: Normal | Density) -> None:
        self.noise, self.values = noise, np.array([piece.least for piece in pieces])
        self.ends = np.array([(piece.lo, piece.hi) for piece in pieces])
        self.sharpness = noise.width if (_knots(pieces) - noise.centre).any() else math.inf

    def outcomes(self, y: Array) -> Iterator[tuple[Array, Array, float]]:
        for number, value in enumerate(self.values):
            rows = np.flatnonzero(np.abs(y - value) <= 1e-14 * np.abs(self.values).max())
            yield rows, np.full(len(rows), number), 0.0

    def rule(self, power: float) -> Array:
        return np.array([np.arange(len(self.values)), np.ones(len(self.values))])

    def response(self, u: Array) -> Array:
        return self.values[u.astype(int)]

    def features(self, u: Array) -> tuple[Array, float]:
        return self.ends[u.astype(int)] - self.noise.centre, self.noise.width

    def landmarks(self, u: Array) -> Array:
        return spread(self.ends[u.astype(int)], -1.0, self.noise.landmarks)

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

    def trapezoid(self, u: Array, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        sign = 2 * u - 1
        mode = sign * np.clip(-sign * mean, 0, sd * sd)  # to within a fraction of sd
        # The poles at z = i pi allow a step of 1/2.
        return mode - 9 * sd, mode + 9 * sd, np.minimum(0.7 * sd, 0.5)


class Slopes(Source):
    """y = f(z + w) where f is not flat. The outcome is z + w."""

    def __init__(self, pieces: list[Monotone], noise: Normal | Density) -> None:
        self.pieces, self.noise, self.sharpness = pieces, noise, noise.width

    def reach(self, power: float) -> float:
        return _gaussian_edges(self.pieces, power)[-1] / power**0.5 if power else 9.0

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
        return np.union1d(edges, np.clip(_knots(self.pieces), edges[0], edges[-1]))

    def response(self, u: Array) -> Array:
        return _value(self.pieces, u)

    def features(self, u: Array) -> tuple[Array, float]:
        return u[:, None] - np.append(self.noise.breaks, self.noise.centre), self.noise.width

    def landmarks(self, u: Array) -> Array:
        return u[:, None] - self.noise.landmarks

    def scale(self, u: Array, z: Array) -> Array:
        return np.minimum(self.noise.width / 3, _clear_of(self.noise.breaks, u - z))

    def log(self, u: Array, z: Array) -> Array:
        return self.noise.log_density(u - z)

    def smoothed(self, u: Array, mean: Array, variance: float) -> Evidence:
        if isinstance(self.noise, Density):
            return super().smoothed(u, mean, variance)
        return at_point(u - self.noise.centre - mean, variance + self.noise.variance)


class Blurred(Source):
    """y = f(z) + w, where w has a density. The outcome is y."""

    def __init__(self, pieces: list[Monotone], noise: Normal | Density) -> None:
        self.pieces, self.noise, self.knots = pieces, noise, _knots(pieces)
        self.sharpness = noise.width

    def reach(self, power: float) -> float:
        return _gaussian_edges(self.pieces, power)[-1] / power**0.5 if power else 9.0

    def outcomes(self, y: Array) -> Iterator[tuple[Array, Array, float]]:
        lo, hi = self.noise.bounds
        reached = [(lo + piece.least <= y) & (y <= hi + piece.greatest) for piece in self.pieces]
        yield (rows := np.flatnonzero(np.any(reached, axis=0))), y[rows], 0.0

    def rule(self, power: float) -> Array:
        z = _gaussian_edges(self.pieces, power)
        values = _value(self.pieces, z)
        ends = np.array([(piece.least, piece.greatest) for piece in self.pieces])
        ends = np.unique(
            np.clip([*ends.flat, values.min(), values.max()], values.min(), values.max())
        )
        near = np.append(self.noise.landmarks, self.noise.centre + self.noise.width * _SPREAD)
        around = spread(ends[None], 1.0, near), values + self.noise.centre
        tails = (
            (self.noise.extent + ends[0])[self.noise.extent < near.min()],
            (self.noise.extent + ends[-1])[self.noise.extent > near.max()],
        )
        return np.unique(np.concatenate([*around, *tails], axis=None))

    def features(self, u: Array) -> tuple[Array, Array]:
        marks, width = np.append(self.noise.breaks, self.noise.centre), self.noise.width
        places, widths = [np.tile(self.knots, (len(u), 1))], [np.zeros((len(u), len(self.knots)))]
        for piece in (piece for piece in self.pieces if not piece.flat):
            y = u[:, None] - marks
            z, below, above = (piece.inverse(y + k * width) for k in (0, -1, 1))
            gaps = np.abs([z - below, z - above])
            places.append(z)
            widths.append(np.where(gaps.min(axis=0) > 0, gaps.min(axis=0), gaps.max(axis=0)))
        return np.hstack(places), np.hstack(widths)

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
        largest = math.exp(min(2 * power + 8 * power**0.5, 100))  # rate that y^2 is weighed at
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

    def trapezoid(self, u: Array, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        variance = sd * sd
        pull = special.wrightomega(
            mean + variance * u + np.log(variance)
        )  # variance times the rate
        mode = np.where(pull > 1, np.log(pull / variance) - mean, variance * u - pull)
        width, drop = sd / np.sqrt(1 + pull), REACH**2 / 2 * variance / pull
        left = np.fmin(REACH * sd, (drop + np.sqrt(drop * (drop + 8))) / 2)
        right = np.fmin(REACH * width, np.log(2 + 2 * drop) + 1)
        # exp(-e^z) is bounded in a strip of half-width pi/2, which allows a step of 1/4.
        return mode - left, mode + right, 1 / np.hypot(1.4 / width, 3.6)


def _knots(pieces: list[Monotone]) -> Array:
    ends = np.unique([(piece.lo, piece.hi) for piece in pieces])
    return ends[np.isfinite(ends)]


def _value(pieces: list[Monotone], z: Array) -> Array:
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
