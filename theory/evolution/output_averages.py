"""Averages over the response y and the estimate omega of its z0, which are jointly Gaussian."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from theory.base.errors import InputError
from theory.base.threads import MPMATH_LOCK
from theory.models.bayes import ChannelBayes
from theory.models.channel import Channel, NoLikelihoodError
from theory.models.likelihood import LEAST_VARIANCE, smoothed
from theory.models.noise import Density, Normal
from theory.models.smoothing import LOG_ROOT_2PI
from theory.models.sources import Levels, Source, lattice_about
from theory.numerics.arithmetic import FLOAT, Array
from theory.numerics.row_quadrature import integrate_rows
from theory.symbolic.language import W, Y, Z
from theory.terms.loss import Loss
from theory.terms.term import Term

_GAUSSIAN_EDGES = np.arange(-9.0, 10, 3)
_FINEST = 1e-26  # variance, relative to that of z0, that nodes in floats can resolve


class Overlaps(NamedTuple):
    """The covariance of z0 and omega, which is that of x0 and x."""

    rho: float  # E x0^2
    overlap: float  # m = E x x0
    power: float  # q = E x^2
    mse: float  # rho - 2 m + q, without its cancellation

    @property
    def gain(self) -> float:
        """E[z0 | omega]/omega."""
        return self.overlap / self.power if self.power else 0.0

    @property
    def residual_variance(self) -> float:
        """Var(z0 | omega), by the form that cancels less. NaN if no Gaussian has these moments."""
        rho, m, q, mse = self
        if not q:
            return rho
        whole, part = (rho * mse, (m - rho) ** 2) if mse < q else (rho * q, m * m)
        return abs(whole - part) / q if q > 0 and whole - part >= -1e-9 * whole else math.nan


class OutputAverages(NamedTuple):
    square: float  # E g^2
    precision: float  # -E dg/d omega, with any jumps
    signal: float  # E dg/dz0
    precision_squared: float  # E (dg/d omega)^2, which a jump makes infinite


class Scored(Protocol):
    """A loss's `Term`, or a likelihood of given responses."""

    def score(self, omega: Array, V: float) -> tuple[Array, Array]: ...

    def corners(self, V: float) -> Array: ...

    def take(self, entries: Array) -> "Scored": ...


class Nodes(NamedTuple):
    rows: Array  # which y each node has
    omega: Array
    slope: Array  # d log Z/d mean, which by Stein's identity takes d/dz0
    drift: Array  # d/d omega of the log of the joint density, which takes -d/d omega


class Functions(NamedTuple):
    """What to average, for some responses."""

    at: Callable[[Nodes], Sequence[Array]]
    corners: Array = np.empty((0, 1))  # the omega at which they are not smooth, by row and response
    may_jump: bool = False  # elsewhere too


_Reading: TypeAlias = Callable[[Array], Functions]
_OfScore: TypeAlias = Callable[[Array, Array, Nodes], list[Array]]  # of g and -dg/d omega


class _MayJump(Exception):
    """The loss is not convex at some y."""


@lru_cache(maxsize=64)
def of_residual(channel: Channel, loss: Loss | ChannelBayes) -> bool:
    """The noise is additive and g depends on y - omega alone, so that one integral remains."""

    def additive(channel: Channel) -> bool:
        return bool(((channel.expression - Z) / W).is_number)

    with MPMATH_LOCK:
        if isinstance(loss, ChannelBayes):
            return additive(channel) and additive(loss.channel)
        return additive(channel) and not loss.expression.subs(Y, Y + Z).has(Z)


def output_averages(
    channel: Channel,
    on: Callable[[Array], Scored],
    overlaps: Overlaps,
    V: float,
    residual: bool = False,
) -> OutputAverages:
    """Of the score g of `on(y)` at omega and V. `residual` is what `of_residual` says."""

    def means(f: _OfScore, may_jump: bool = True, tolerance: float = 0.0) -> list[float]:
        def reading(y: Array) -> Functions:
            if isinstance(term := on(y), Term) and not (may_jump or term.convex):
                raise _MayJump
            return Functions(
                lambda at: f(*term.take(at.rows).score(at.omega, V), at), term.corners(V), may_jump
            )

        return average(channel, reading, overlaps, residual, tolerance)

    def rounding(square: float) -> float:
        """What Stein's identity may lose, where y fixes z0 and omega nearly does."""
        sharp = [
            source.sharpness for _, source in channel.likelihood.sources if not source.discrete
        ]
        blur = overlaps.residual_variance + min(sharp, default=math.inf) ** 2
        return (
            0.0
            if residual
            else FLOAT.eps
            * (overlaps.rho * square) ** 0.5
            / max(blur, _FINEST * overlaps.rho, LEAST_VARIANCE)
        )

    if not _possible(overlaps, residual):
        return OutputAverages(*[math.nan] * 4)
    try:
        square, precision, signal, squared = means(
            lambda g, p, at: [g * g, p, p if residual else g * at.slope, p * p], may_jump=False
        )
    except _MayJump:
        if not (overlaps.power or residual):  # Stein's identity needs omega to vary
            return output_averages(channel, on, overlaps._replace(power=1e-11 * overlaps.rho), V)
        square, signal, whole = means(lambda g, _, at: [g * g, g * at.slope, g * at.drift])
        # Slopes are unbounded where a jump is born, so a rough look for one comes first.
        for tolerance in 1e-3, 1e-9:
            try:
                precision, squared = means(lambda _, p, at: [p, p * p], tolerance=tolerance)
            except NoAverageError:
                precision = math.nan
            if not abs(whole - precision) <= 30 * (
                tolerance * (abs(whole) + abs(precision)) + rounding(square)
            ):
                precision, squared = whole, math.inf
                break
    lost = rounding(square) > 1e-2 * (abs(precision) + abs(signal)) > 0
    return OutputAverages(square, precision, math.nan if lost else signal, squared)


def training_loss(
    channel: Channel, loss: Loss, gamma: float, overlaps: Overlaps, V: float
) -> float:
    """E l(y, z), where z is the prox of omega. It is infinite if the tails of y make it so."""

    def reading(y: Array) -> Functions:
        scaled = (term := loss.on(y)).over(gamma)

        def value(at: Nodes) -> list[Array]:
            return [term.take(at.rows)(scaled.take(at.rows).prox(at.omega, V))]

        return Functions(value, scaled.corners(V), not scaled.convex)

    try:
        return average(channel, reading, overlaps, of_residual(channel, loss))[0]
    except NoAverageError:
        return math.inf


def test_error(channel: Channel, overlaps: Overlaps) -> float:
    """On a new row: the chance that sign(omega) is not y, for labels, and else E(y - omega)^2."""
    if channel.additive:
        return overlaps.mse + channel.noise_var
    if not has_two_classes(channel):
        power, product = response_moments(channel, overlaps.rho)
        gain = overlaps.overlap / overlaps.rho if overlaps.rho else 0.0
        return power if power == math.inf else power - 2 * gain * product + overlaps.power

    def reading(y: Array) -> Functions:
        return Functions(lambda at: [(1 - np.sign(at.omega) * y[at.rows]) / 2], np.zeros((1, 1)))

    return average(channel, reading, overlaps)[0]


test_error.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it


def has_two_classes(channel: Channel) -> bool:
    """y is always -1 or 1."""
    return channel.discrete and all(
        isinstance(source, Levels) and (np.abs(source.values) == 1).all()
        for _, source in channel.likelihood.sources
    )


def entropy(channel: Channel, overlaps: Overlaps) -> float:
    """-E log Z(y; E[z0 | omega], Var(z0 | omega)), the entropy of y given omega."""
    variance = overlaps.residual_variance
    gain = 1.0 if channel.additive else overlaps.gain

    def reading(y: Array) -> Functions:
        return Functions(
            lambda at: [-channel.likelihood(y[at.rows], gain * at.omega, variance).log]
        )

    given = overlaps._replace(mse=variance) if channel.additive else overlaps
    return average(channel, reading, given, channel.additive)[0]


class NoAverageError(InputError):
    """The average is infinite."""


@np.errstate(all="ignore")
def average(
    channel: Channel,
    reading: _Reading,
    overlaps: Overlaps,
    residual: bool = False,
    tolerance: float = 0.0,
) -> list[float]:
    """The mean of each function. With `residual`, they depend on y - omega alone."""
    variance = overlaps.mse if residual else overlaps.residual_variance
    if not _possible(overlaps, residual):
        return [math.nan]
    one = _over_residual if residual else _over_both
    variance = max(variance, LEAST_VARIANCE)
    parts = [
        p * one(source, reading, overlaps, variance, tolerance)
        for p, source in channel.likelihood.sources
    ]
    return np.sum(np.broadcast_arrays(*parts), axis=0).tolist()


def _possible(overlaps: Overlaps, residual: bool) -> bool:
    variance = overlaps.mse if residual else overlaps.residual_variance
    return variance >= 0 and math.isfinite(variance + sum(overlaps))


def _over_residual(
    source: Source, reading: _Reading, overlaps: Overlaps, variance: float, tolerance: float
) -> Array:
    """y - omega is w plus a Gaussian, and may as well be all omega's."""
    functions, corners, may_jump = reading(np.zeros(1))

    def densities(r: Array, _: Array) -> Array:
        log, slope, _ = smoothed(source, r, np.zeros_like(r), variance)
        found = functions(Nodes(np.zeros(len(r), dtype=int), -r, slope, slope))
        return np.where(log > -math.inf, np.exp(log) * found, 0)

    edges = source.rule(variance)
    edges = np.union1d(edges, np.clip(-corners[np.isfinite(corners)], edges[0], edges[-1]))
    return _over_line(densities, edges, source.heavy(variance), tolerance, analytic=not may_jump)


def _over_both(
    source: Source, reading: _Reading, overlaps: Overlaps, variance: float, tolerance: float
) -> Array:
    """Over the outcomes of a source, and for each of them over omega."""
    rho, gain, sd = overlaps.rho, overlaps.gain, math.sqrt(overlaps.power)
    # Rounding omega blurs any feature that is not at zero, and would lose a finer one than this.
    variance = max(variance, _FINEST * rho - source.sharpness**2)
    noise = tolerance + 30 * FLOAT.eps * math.sqrt(rho / (variance + source.sharpness**2))

    def densities(u: Array, weights: Array) -> Array:
        """Of each outcome. `weights` say how much each will count."""
        live = np.flatnonzero(np.isfinite(y := source.response(u)))
        live = live[smoothed(source, u[live], np.zeros(len(live)), max(rho, variance)).log > -700]
        if not len(live):
            return np.zeros((1, len(u)))
        functions, corners, may_jump = reading(y[live])
        outcomes, shares = u[live], np.log(weights[live])

        def integrand(t: Array, rows: Array) -> tuple[Array, Array]:
            rows, omega = rows.repeat(t.shape[1]), sd * t.ravel()
            log, slope, _ = smoothed(source, outcomes[rows], gain * omega, variance)
            drift = gain * slope - (t.ravel() / sd if sd else 0)
            found = np.reshape(functions(Nodes(rows, omega, slope, drift)), (-1, *t.shape))
            return (log + shares[rows]).reshape(t.shape) - t * t / 2, found

        if sd:
            edges = _edges(source, outcomes, corners, overlaps, variance)
            scale, totals = integrate_rows(
                integrand, edges, pooled=True, noise=noise, analytic=not may_jump
            )
            scale = scale - LOG_ROOT_2PI
        else:
            logs, found = integrand(np.zeros((len(live), 1)), np.arange(len(live)))
            scale, totals = logs[:, 0], found[..., 0]
        every = np.zeros((len(totals), len(u)))
        every[:, live] = np.exp(scale - shares) * totals
        return every

    if source.discrete:
        u, weights = source.rule(rho)
        return densities(u, weights) @ weights
    edges = source.rule(max(rho, variance))
    if variance < 1e-2 * rho:
        edges = np.union1d(edges, source.layers(variance).clip(edges[0], edges[-1]))
    return _over_line(densities, edges, source.heavy(rho), noise, analytic=sd > 0)


def _edges(source: Source, u: Array, corners: Array, overlaps: Overlaps, variance: float) -> Array:
    """For each outcome, in standard deviations of omega."""
    sd = math.sqrt(overlaps.power)
    places, widths = source.features(u)
    unit = overlaps.gain * sd
    marks = lattice_about(places / unit, np.hypot(widths, variance**0.5) / abs(unit))
    corners = np.broadcast_to(corners.T / sd, (len(u), len(corners)))
    edges = np.hstack([np.tile(_GAUSSIAN_EDGES, (len(u), 1)), marks, corners])
    reach = source.reach(overlaps.rho)
    edges[:, [0, len(_GAUSSIAN_EDGES) - 1]] = -reach, reach
    return np.sort(np.clip(np.nan_to_num(edges), -reach, reach))


def _over_line(
    densities: Callable[[Array, Array], Array],
    edges: Array,
    heavy: bool,
    noise: float = 0.0,
    analytic: bool = True,
) -> Array:
    """Tails are followed in the logarithm. If `heavy`, the integrand may not die away in them."""
    unit, count, outermost = 10 * np.median(np.abs(edges)), 1, None

    def integrand(t: Array, _: Array) -> tuple[Array, Array]:
        nonlocal count, outermost
        stretch = unit * np.cosh(t)
        found = densities(unit * np.sinh(t).ravel(), (stretch * np.ptp(t, axis=1)[:, None]).ravel())
        count = max(count, len(found))
        found = np.broadcast_to(found, (count, t.size)).reshape(count, *t.shape) * stretch
        if outermost is None:
            size = np.abs(found).mean(axis=2) @ np.ptp(t, axis=1)
            outermost = np.abs(found[:, 0, -2]) + np.abs(found[:, -1, -1]) > 1e-9 * size
        return np.zeros_like(t), found

    totals = integrate_rows(
        integrand, np.arcsinh(edges / unit)[None], noise=noise, analytic=analytic
    )[1]
    if (heavy and np.any(outermost)) or np.isinf(totals).any():
        raise NoAverageError(
            "the tails of y are too heavy for this loss: an average that the theory needs does not "
            "exist. Take a loss that grows more slowly, such as huber or cauchy"
        )
    return totals.ravel()


@lru_cache(maxsize=64)
def response_moments(channel: Channel, rho: float) -> tuple[float, float]:
    """E y^2 and E y z0, where z0 ~ N(0, rho). If the first is infinite, the second may be NaN."""
    if channel.additive:
        return rho + channel.noise_var, rho

    def reading(y: Array) -> Functions:
        return Functions(lambda at: [y[at.rows] ** 2, rho * y[at.rows] * at.slope])

    try:
        try:
            power, product = average(channel, reading, Overlaps(rho, 0.0, 0.0, rho))
        except NoLikelihoodError:
            power, product = _moments_of_formula(channel, rho)
    except NoAverageError:
        return math.inf, math.nan
    return power, product


@np.errstate(all="ignore")
def _moments_of_formula(channel: Channel, rho: float) -> list[float]:
    """By quadrature over z and w, which has to find every jump by itself."""

    def given(w: Array) -> Array:
        def integrand(t: Array, rows: Array) -> tuple[Array, list[Array]]:
            y = channel(z := rho**0.5 * t, w[rows, None])
            return -t * t / 2 - LOG_ROOT_2PI, [y * y, y * z]

        steps = np.array([0, 2, 4, 6.5, 9, 14, 22, 36])
        scale, totals = integrate_rows(
            integrand, np.tile(np.union1d(steps, -steps), (len(w), 1)), analytic=False
        )
        return np.exp(scale) * totals

    def weighed(part: Normal | Density, w: Array, _: Array) -> Array:
        return given(w) * np.exp(part.log_density(w))

    total = np.zeros(2)
    for weight, part in channel.noise.parts():
        if isinstance(part, Normal) and not part.variance:
            total += weight * given(np.array([part.centre]))[:, 0]
            continue
        edges = np.union1d(part.extent, part.extent[[0, -1]] + [-part.width, part.width])
        total += weight * _over_line(partial(weighed, part), edges, part.heavy, analytic=False)
    if np.isnan(total[0]):
        raise InputError(f"{channel} gives no finite real y for some z")
    return total.tolist()
