"""The mean of a kernel K(z) over z ~ N(mean, variance), with two log-derivatives in the mean."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from theory.numerics.arithmetic import Array
from theory.numerics.row_quadrature import distinct, integrate_rows

LOG_ROOT_2PI = math.log(2 * math.pi) / 2
REACH = 8.7  # standard deviations beyond which a Gaussian's weight is below rounding

_STEPS = np.array([3, 6, 9, 12, 24, 48, 192, 3072])
_GAUSSIAN_EDGES = np.concatenate([-_STEPS, [0], _STEPS])
_MOST_NODES = 600  # of the trapezoid rule; panels are cheaper than more


class Evidence(NamedTuple):
    log: Array  # log Z
    slope: Array  # its derivative in the mean
    precision: Array  # minus its second derivative


def at_point(gap: Array, variance: Array | float) -> Evidence:
    """The Gaussian density at `gap` above the mean."""
    log = -gap * gap / (2 * variance) - np.log(variance) / 2 - LOG_ROOT_2PI
    return Evidence(log, gap / variance, np.zeros_like(log) + 1 / variance)


def in_interval(lo: Array, hi: Array, variance: float) -> Evidence:
    """The Gaussian weight of an interval whose ends are measured from the mean."""
    sd, side = math.sqrt(variance), np.where(hi < -lo, -1, 1)  # mirrored, so that tails keep digits
    near, far = np.where(side > 0, lo, -hi) / sd, np.where(side > 0, hi, -lo) / sd
    log, slope, precision = _beyond(near)
    if len(two := np.flatnonzero(far < math.inf)):
        rest = _beyond(far[two])
        odds = 1 / np.expm1(log[two] - rest.log)  # of what lies beyond the far end
        gap = np.where(odds > 0, slope[two] - rest.slope, 0)
        log[two] -= np.log1p(odds)
        slope[two] += odds * gap
        precision[two] += odds * (precision[two] - rest.precision + (1 + odds) * gap * gap)
    return Evidence(log, side * slope / sd, precision / variance)


def _beyond(t: Array) -> Evidence:
    """The tail of the standard Gaussian. Far out, hazard - t cancels and its series takes over."""
    t = np.maximum(t, -1e150)
    hazard, u = math.sqrt(2 / math.pi) / special.erfcx(t / math.sqrt(2)), 1 / (t * t)
    excess = np.where(t > 70, (1 - u * (2 - u * (10 - 74 * u))) / t, hazard - t)
    return Evidence(special.log_ndtr(-t), hazard, hazard * excess)


def added(a: Evidence, b: Evidence) -> Evidence:
    """Of the sum of two kernels."""
    top, low = (Evidence(*np.where(a.log > b.log, *pair)) for pair in ((a, b), (b, a)))
    odds = np.where(low.log > -math.inf, np.exp(low.log - top.log), 0)
    share = odds / (1 + odds)
    gap, rise = (np.where(share > 0, low[k] - top[k], 0) for k in (1, 2))
    precision = top.precision + share * rise - share * gap * gap / (1 + odds)
    return Evidence(top.log + np.log1p(odds), top.slope + share * gap, precision)


class Trapezoid(NamedTuple):
    """A rule for each row, with its ends measured from the mean."""

    lo: Array
    hi: Array
    step: Array
    proven: bool = True  # else the step is a guess, to be checked


class Kernel(ABC):
    """K(z) > 0 with parameters u, one for each row, for which there is no closed form."""

    @abstractmethod
    def log(self, u: Array, z: Array) -> Array: ...

    @abstractmethod
    def edges(self, u: Array, mean: Array, sd: Array) -> Array:
        """For each row, values of (z - mean)/sd that resolve K."""

    @abstractmethod
    def scale(self, u: Array, z: Array) -> Array | float:
        """A distance from z over which log K is smooth and nearly a parabola."""

    @abstractmethod
    def trapezoid(self, u: Array, mean: Array, sd: Array) -> Trapezoid | None:
        """If K is analytic, so that this rule converges fast."""

    def smoothed(self, u: Array, mean: Array, variance: float) -> Evidence:
        """The derivatives are moments divided by the variance, so a tiny one would cost digits.

        There they are extrapolated from three variances that are small, but not tiny.
        """
        least = np.broadcast_to(1e-4 * self.scale(u, mean) ** 2, mean.shape)
        found = self._integrated(u, mean, np.sqrt(np.maximum(variance, least)))
        if len(tiny := np.flatnonzero(variance < least)):
            u, mean, least = u[tiny], mean[tiny], least[tiny]
            two, three = (self._integrated(u, mean, np.sqrt(k * least)) for k in (2, 3))
            one, t = found[:, tiny], variance / least - 1
            found[:, tiny] = one + t * (two - one) + t * (t - 1) / 2 * (three - 2 * two + one)
        return Evidence(*found)

    def _integrated(self, u: Array, mean: Array, sd: Array) -> Array:
        """By the trapezoid rule, whose step is halved where it fails, and else by panels."""
        found, rest = np.empty((5, len(u))), np.arange(len(u))
        if rule := self.trapezoid(u, mean, sd):
            lo, hi, steps = rule.lo / sd, rule.hi / sd, (rule.hi - rule.lo) / rule.step
            while len(able := rest[steps[rest] < _MOST_NODES]):
                # Rows that need about as many nodes go together.
                rows = able[steps[able] < 2 * steps[able].min()]
                found[:, rows], error = self._evenly(
                    *(a[rows] for a in (u, mean, sd, lo, hi, steps))
                )
                steps[rows] *= 2
                rest = np.setdiff1d(rest, rows[rule.proven | (error < 1e-6)], assume_unique=True)
        if len(rest):
            found[:, rest] = self._by_panels(u[rest], mean[rest], sd[rest])
        scale, centre, total, first, second = found
        first, second = first / total, second / total
        log = scale + np.log(total) - LOG_ROOT_2PI
        return np.array([log, (centre + first) / sd, (1 - second + first * first) / sd**2])

    def _logs(self, u: Array, mean: Array, sd: Array, t: Array) -> Array:
        return self.log(u[:, None], mean[:, None] + sd[:, None] * t) - t * t / 2

    def _evenly(
        self, u: Array, mean: Array, sd: Array, lo: Array, hi: Array, steps: Array
    ) -> tuple[list[Array], Array]:
        """A log-scale, a centre and three moments; and the error that twice the step would make."""
        centre, half = (lo + hi) / 2, (hi - lo) / 2
        nodes, step = np.linspace(-1, 1, int(steps.max()) + 2, retstep=True)
        weights = self._logs(u, mean, sd, centre[:, None] + half[:, None] * nodes)
        weights -= (scale := weights.max(axis=1))[:, None]
        # The alternating sum could vanish by chance, but not its first moment with it.
        powers, signs = np.vander(nodes, 3, True), (-1) ** np.arange(len(nodes))[:, None]
        sums = (np.exp(weights, out=weights) @ np.hstack([powers, signs * powers[:, :2]])).T
        error = (np.abs(sums[3]) + np.abs(sums[4] - sums[3] * sums[1] / sums[0]) * half) / sums[0]
        return [scale, centre, *(sums[:3] * step * half ** np.arange(1, 4)[:, None])], error

    def _by_panels(self, u: Array, mean: Array, sd: Array) -> list[Array]:
        edges = np.hstack([np.tile(_GAUSSIAN_EDGES, (len(u), 1)), self.edges(u, mean, sd)])
        edges = distinct(np.where(np.isfinite(edges), edges, 0))
        # K may jump at an edge, so each panel is judged from just inside its ends.
        inset = 1e-6 * np.diff(edges)
        sides = (self._logs(u, mean, sd, t) for t in (edges[:, :-1] + inset, edges[:, 1:] - inset))
        heights = np.fmax(*sides) + np.log(inset)
        scale, sums = integrate_rows(
            lambda t, rows: (self._logs(u[rows], mean[rows], sd[rows], t), [1, t, t * t]),
            edges,
            kept=heights >= heights.max(axis=1, keepdims=True) - 40,
        )
        return [scale, np.zeros_like(mean), *sums]
