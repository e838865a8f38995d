import math
import pickle

import mpmath
import numpy as np
import pytest
from channels import CHANNELS, FLIPS, NOISELESS, NOISY, normal
from scipy import integrate, special, stats

import theory as th


@pytest.mark.parametrize(
    ("channel", "traits"),
    [
        (th.Channel("w + z", noise=0.1), "additive gaussian"),
        (th.Channel("z + w", noise=0), "additive gaussian noiseless"),
        (th.Channel("z + w", noise=stats.t(2)), "additive"),
        (th.Channel("sign(z + w)", noise=0), "discrete noiseless"),
        (th.Channel("abs(z + w)", noise=stats.Normal()), "even"),
        (th.Channel("abs(z + w)", noise=stats.expon()), ""),
        (th.Channel("1 if abs(z) > t else -1", t=0.7), "discrete even noiseless"),
        (th.Channel("sign(z)*w", noise=FLIPS), "discrete"),
        (th.Channel("sign(z)*w", noise=1), "even"),
        (th.Channel("poisson"), "discrete"),
    ],
    ids=repr,
)
def test_a_channel_declares_what_it_is(channel, traits):
    names = "additive", "discrete", "even", "gaussian", "noiseless"
    assert [name for name in names if getattr(channel, name)] == traits.split()


def test_noise_var_is_that_of_additive_noise():
    assert th.Channel("z + w", noise=stats.t(4)).noise_var == pytest.approx(2)
    assert th.Channel("z + w", noise=stats.cauchy()).noise_var == math.inf
    assert math.isnan(th.Channel("sign(z + w)", noise=1).noise_var)


@pytest.mark.parametrize("name", ["logistic", "cauchy", "tanh", "rounded"])
def test_channels_and_their_bayes_survive_pickling(name):
    bayes, y = th.Bayes(CHANNELS[name]), np.ones(1)
    copy = pickle.loads(pickle.dumps(bayes))
    assert {copy.channel} == {bayes.channel} != {CHANNELS["probit"]}
    assert copy.on(y).score(y, 0.5) == bayes.on(y).score(y, 0.5)


@pytest.mark.parametrize(
    ("formula", "noise", "cause"),
    [
        ("sign(z + w)", None, "needs the law of w"),
        ("sign(z)", 0.1, "has no w"),
        ("logistic", 0.1, "has no w"),
        ("z*w", 0, "does not depend on z"),
        ("z + w", -1, "must not be negative"),
        ("z + w", stats.t(-1), "not valid"),
        ("x + w", 1, "a channel is a formula in z and w"),
        ("z.real", None, "not allowed"),
    ],
)
def test_a_bad_channel_is_refused(formula, noise, cause):
    with pytest.raises(th.InputError, match=cause):
        th.Channel(formula, noise)


def test_only_channels_round():
    with pytest.raises(th.InputError, match="unknown function 'floor'"):
        th.Penalty("floor(x)")


@pytest.mark.parametrize(
    ("formula", "cause"), [("z*w", "must be added"), ("floor(z) + w", "before the rounding")]
)
def test_a_channel_with_no_likelihood_can_still_be_sampled(formula, cause):
    channel = th.Channel(formula, noise=1)
    with pytest.raises(th.InputError, match=f"{cause}.*simulate with a loss still works"):
        th.Bayes(channel)
    assert channel.sample(np.ones(4000), np.random.default_rng(0)).std() == pytest.approx(1, 0.05)


def test_a_response_that_is_not_real_is_refused():
    with pytest.raises(th.InputError, match="no finite real y at z = -1"):
        th.Channel("sqrt(z)").sample(np.array([1.0, -1.0]), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("channel", "y"), [("logistic", 0), ("abs(z)", -1), ("poisson", -1), ("poisson", 0.5)]
)
def test_an_impossible_response_is_refused_by_row(channel, y):
    with pytest.raises(th.InputError, match=f"row 1 has y = {y}, "):
        th.Bayes(channel).responses([1, y, 1], 3)


@pytest.mark.parametrize(("mean", "variance"), [(0.4, 0.5), (-1.0, 9.0), (0.2, 0.01)])
@pytest.mark.parametrize("name", NOISY)
def test_the_likelihood_is_its_definition(name, mean, variance):
    *_, kernel, responses = NOISY[name]
    sd = variance**0.5
    for y in responses:

        def moments(t, y=y):
            return kernel(y, mean + sd * t) * normal(t, 1) * t ** np.arange(3)

        points = [(z - mean) / sd for z in (0, y)]
        total, *rest = integrate.quad_vec(moments, -12, 12, epsrel=1e-11, points=points)[0]
        first, second = np.divide(rest, total)
        expected = math.log(total), first / sd, (1 - second + first**2) / variance
        found = CHANNELS[name].likelihood(np.array([y], dtype=float), mean, variance)
        assert np.ravel(found) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("formula", NOISELESS)
def test_without_noise_the_likelihood_is_that_of_the_samples(formula):
    channel, rng = CHANNELS[formula], np.random.default_rng(1)
    y = channel.sample(0.3 + 0.8 * rng.standard_normal(100_000), rng)
    # Reweighting by the ratio of two likelihoods must give the samples of the other mean.
    here, there = (channel.likelihood(y, mean, 0.64).log for mean in (0.3, 0.6))
    other = channel.sample(0.6 + 0.8 * rng.standard_normal(100_000), rng)
    assert np.mean(np.exp(there - here) * np.tanh(y)) == pytest.approx(
        np.tanh(other).mean(), abs=0.01
    )


@pytest.mark.parametrize(
    ("formula", "atoms"), [("max(z, 0)**2", [0]), ("tanh(z)", []), ("z**2", [])]
)
def test_the_likelihood_sums_to_one(formula, atoms):
    def chance(y):
        return np.exp(th.Channel(formula).likelihood(np.asarray(y, dtype=float), 0.3, 0.25).log)

    ends = (-1, 1) if formula == "tanh(z)" else (1e-300, 40)
    assert integrate.tanhsinh(chance, *ends).integral + chance(atoms).sum() == pytest.approx(
        1, 1e-8
    )


@pytest.mark.parametrize("t", [30, 100, 1e6])
def test_the_far_tail_of_a_sign(t):
    with mpmath.workdps(60):
        log, slope, curvature = mpmath.diffs(lambda m: mpmath.log(mpmath.ncdf(m)), -t, 2)
    found = CHANNELS["sign(z)"].likelihood(np.ones(1), -t * 1e-12, 1e-24)
    expected = [float(log), float(slope) * 1e12, -float(curvature) * 1e24]
    assert np.ravel(found) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("name", "y", "mean"),
    [
        ("tanh", 9.0, -2.0),
        ("intensity", 30.0, 0.01),
        ("poisson", 150.0, -3.0),
        ("logistic", 1.0, -40.0),
    ],
)
def test_the_far_tails_of_a_quadrature(name, y, mean):
    z = np.linspace(-50, 10, 600_001)
    kernels = {
        "tanh": -((y - np.tanh(z)) ** 2) / 0.18,
        "intensity": -((y - z * z) ** 2) / 0.18,
        "poisson": y * z - np.exp(z),
        "logistic": special.log_expit(z),
    }
    weights = special.softmax(kernels[name] - (z - mean) ** 2 / 0.08)
    centre = weights @ z
    expected = (centre - mean) / 0.04, (1 - weights @ (z - centre) ** 2 / 0.04) / 0.04
    found = th.Bayes(CHANNELS[name]).on(np.array([y])).score(np.array([mean]), 0.04)
    assert np.ravel(found) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("variance", [1e-14, 1e-25, 0])
@pytest.mark.parametrize("name", ["logistic", "poisson", "cauchy", "laplace", "relu", "tanh"])
def test_at_a_vanishing_variance_the_likelihood_is_the_kernel(name, variance):
    *_, kernel, (y, *_) = NOISY[name]
    logs = np.log([kernel(y, 0.6 + k * 1e-3) for k in range(-2, 3)])
    expected = logs[2], logs @ [1, -8, 0, 8, -1] / 12e-3, logs @ [1, -16, 30, -16, 1] / 12e-6
    found = CHANNELS[name].likelihood(np.array([y], dtype=float), 0.6, variance)
    assert np.ravel(found) == pytest.approx(expected, rel=1e-7, abs=1e-7)


def test_narrow_features_are_not_stepped_over():
    z = np.linspace(-8, 8, 1_600_001)
    weights = normal(z - 0.37, 1) * 1e-5
    bump = th.Channel("exp(-10**6*z**2) + w", noise=0.09).likelihood(np.array([1.5]), 0.37, 1.0)
    assert np.exp(bump.log) == pytest.approx(weights @ normal(1.5 - np.exp(-1e6 * z * z), 0.09))
    spike = stats.Mixture([stats.Normal(), stats.Normal(mu=3, sigma=1e-3)], weights=[0.9, 0.1])
    found = th.Channel("z + w", noise=spike).likelihood(np.array([3.37]), 0.37, 1.0)
    assert np.exp(found.log) == pytest.approx(0.9 * normal(3, 2) + 0.1 * normal(0, 1 + 1e-6))


def test_each_column_of_a_batch_has_its_own_variance():
    bayes, y, omega = th.Bayes("sign(z)"), np.array([[1.0, -1], [1, 1]]), np.eye(2)
    g, precision = bayes.on(y).score(omega, np.array([0.5, 2.0]))
    alone = bayes.on(y[:, 1]).score(omega[:, 1], 2.0)
    assert np.array_equal([g[:, 1], precision[:, 1]], alone)
