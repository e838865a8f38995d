import math

import numpy as np
import pytest
from channels import CHANNELS, FLIPS, normal
from scipy import integrate, optimize, special, stats

import theory as th
from theory.evolution import output_averages as side
from theory.evolution.joint_quadrature import Overlaps
from theory.evolution.output_averages import output_averages

GENERIC = Overlaps(1.2, 0.7, 0.9, 0.7)


def of_loss(channel, loss, overlaps=GENERIC, V=0.6, gamma=0.8, residual=False):
    return output_averages(channel, lambda y: loss.on(y).over(gamma), overlaps, V, residual)


def pairs(channel, n=400_000):
    rng = np.random.default_rng(2)
    z, omega = rng.multivariate_normal([0, 0], [[1.2, 0.7], [0.7, 0.9]], n).T
    return z, omega, channel.sample(z, rng)


def agrees(value, samples):
    return abs(value - samples.mean()) < 4 * samples.std() / len(samples) ** 0.5 + 1e-12


@pytest.mark.parametrize("name", [name for name in CHANNELS if name != "intensity"])
def test_the_three_averages_of_matched_bayes_are_equal(name):
    bayes, overlaps = th.Bayes(channel := CHANNELS[name]), Overlaps(1, 0.6, 0.6, 0.4)
    found = output_averages(channel, bayes.on, overlaps, 0.4, side.of_residual(channel, bayes))
    assert [found.precision, found.signal] == pytest.approx([found.square] * 2, rel=1e-9)


def test_those_of_mismatched_bayes_are_not():
    found = output_averages(CHANNELS["probit"], th.Bayes("logistic").on, GENERIC, 0.4)
    assert abs(found.square / found.signal - 1) > 0.1


@pytest.mark.parametrize(
    "name",
    ["poisson", "flips", "heavy sign", "relu", "z**3 - z", "ceil(-z)", "min(floor(z**2), 3)"],
)
def test_averages_agree_with_samples(name):
    (z, omega, y), loss = pairs(channel := CHANNELS[name]), th.Loss("huber")
    g, precision = loss.on(y).over(0.8).score(omega, 0.6)
    stein = np.linalg.solve([[1.2, 0.7], [0.7, 0.9]], [z, omega])[0]
    samples = g * g, precision, g * stein, precision**2
    assert all(map(agrees, of_loss(channel, loss), samples))
    assert not agrees(1.02 * of_loss(channel, loss).square, g * g)
    assert agrees(side.training_loss(channel, loss, 0.8, GENERIC, 0.6), loss.on(y)(omega + 0.6 * g))
    assert all(map(agrees, side.response_moments(channel, 1.2), (y * y, y * z)))
    errors = np.sign(omega) != y if set(y) == {-1, 1} else (y - omega) ** 2
    assert agrees(side.test_error(channel, GENERIC), errors)
    logs = channel.likelihood(y[:20_000], omega[:20_000] * 7 / 9, 1.2 - 0.49 / 0.9).log
    assert agrees(side.entropy(channel, GENERIC), -logs)


@pytest.mark.parametrize("name", ["poisson", "relu", "tanh", "abs(z)", "rounded"])
@pytest.mark.parametrize("overlaps", [GENERIC, Overlaps(4, 0, 0, 4), Overlaps(1, 0, 1, 2)])
def test_the_square_loss_needs_only_two_moments_of_y(name, overlaps):

    channel = CHANNELS[name]
    found, product = (
        of_loss(channel, th.Loss("square"), overlaps),
        side.response_moments(channel, overlaps.rho)[1],
    )
    assert found.square * 1.4**2 == pytest.approx(side.test_error(channel, overlaps), rel=1e-9)
    assert found.signal * 1.4 == pytest.approx(product / overlaps.rho, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("rho", [0.01, 0.3, 5, 40])
def test_the_moments_of_counts(rho):
    expected = math.exp(rho / 2) + math.exp(2 * rho), rho * math.exp(rho / 2)
    assert side.response_moments(CHANNELS["poisson"], rho) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("formula", "noise", "expected"),
    [
        ("round(2*(z + w))/2", 0.09, (4.09 + 1 / 48, 4)),
        ("z**2 + w", 0.09, (48.09, 0)),
        ("z + z*w", stats.t(5), (4 * (1 + 5 / 3), 4)),
        ("sign(z)*(1 + w)", 0.5, (1.5, 2 * (2 / math.pi) ** 0.5)),
    ],
)
def test_the_moments_of_y_with_a_likelihood_or_without(formula, noise, expected):
    found = side.response_moments(th.Channel(formula, noise), 4.0)
    assert found == pytest.approx(expected, rel=1e-10, abs=1e-12)


def test_the_hinge_on_a_noisy_sign_to_ten_digits():
    def mean(f):
        def weighed(u):
            return 2 * f(u) * normal(u, 0.9) * special.ndtr(u * 7 / 9 / (1.36 - 0.49 / 0.9) ** 0.5)

        return integrate.quad(weighed, -12, 12, points=[0.25, 1], epsabs=1e-13)[0]

    found = of_loss(CHANNELS["probit"], th.Loss("hinge"))
    assert found.square == pytest.approx(
        mean(lambda u: np.clip((1 - u) / 0.6, 0, 1.25) ** 2), 1e-10
    )
    assert found.precision == pytest.approx(mean(lambda u: (0.25 < u < 1) / 0.6), 1e-10)


@pytest.mark.parametrize("name", ["outliers", "laplace"])
def test_one_integral_gives_what_two_do(name):
    channel, loss = CHANNELS[name], th.Loss("quantile", q=0.3)
    assert side.of_residual(channel, loss)
    assert not side.of_residual(channel, th.Loss("hinge"))
    assert of_loss(channel, loss, residual=True) == pytest.approx(of_loss(channel, loss), rel=1e-9)


@pytest.mark.parametrize(
    ("overlaps", "residual"), [(GENERIC, True), (GENERIC, False), (Overlaps(0.7, 0, 0, 0.7), True)]
)
def test_a_jump_of_the_prox_counts(overlaps, residual):
    # g is r/(V + gamma) until it drops to zero at the edge, and r = y - omega has the variance 1.
    loss, edge = th.Loss("min((y - z)**2/2, 1)"), (2 * 1.4 / 0.8) ** 0.5
    found = of_loss(th.Channel("z + w", noise=0.3), loss, overlaps, residual=residual)
    expected = (special.erf(edge / 2**0.5) - 2 * edge * normal(edge, 1)) / 1.4
    assert found[:3] == pytest.approx([expected / 1.4, expected, expected], rel=1e-7)
    assert found.precision_squared == math.inf


def test_a_jump_that_is_born_at_some_y():
    (z, omega, y), loss = pairs(channel := th.Channel("z**2"), 100_000), th.Loss("(y - z**2)**2")
    found, g = of_loss(channel, loss), loss.on(y).over(0.8).score(omega, 0.6)[0]
    along_z, along_omega = np.linalg.solve([[1.2, 0.7], [0.7, 0.9]], [z, omega])
    assert all(map(agrees, found, (g * g, -g * along_omega, g * along_z)))
    assert found.precision_squared == math.inf


def test_a_signal_that_rounding_swamps_is_no_number():
    found = of_loss(CHANNELS["abs(z)"], th.Loss("square"), Overlaps(1, 1, 1, 0))
    assert found.square == pytest.approx(2 / 1.4**2, rel=1e-3)
    assert math.isnan(found.signal)


def test_a_nonconvex_loss_need_not_jump():
    assert of_loss(CHANNELS["outliers"], th.Loss("cauchy"), residual=True).precision_squared < 1


@pytest.mark.parametrize(
    "channel",
    [
        th.Channel("z + w", noise=stats.t(2)),
        th.Channel("abs(z) + w", noise=stats.cauchy()),
        th.Channel("1/z"),
        th.Channel("exp(z**2/4)"),
    ],
    ids=repr,
)
def test_heavy_tails_need_a_robust_loss(channel):
    start = Overlaps(1, 0, 0, 1)
    with pytest.raises(th.InputError, match="tails of y are too heavy"):
        of_loss(channel, th.Loss("square"), start)
    assert 0 < of_loss(channel, th.Loss("huber"), start).square < 1 / 0.8**2
    assert side.test_error(channel, start) == math.inf


def test_digits_are_kept_near_exact_recovery():
    def scaled(mse):
        overlaps = Overlaps(1, 1 - mse, 1 - mse, mse)
        return (
            output_averages(CHANNELS["sign(z)"], th.Bayes("sign(z)").on, overlaps, mse).square
            * mse**0.5
        )

    limit = integrate.quad(lambda t: normal(t, 1) ** 2 / special.ndtr(t), -20, 20)[0]
    assert scaled(1e-25) == pytest.approx(limit * (2 / math.pi) ** 0.5, rel=1e-9)


def test_noise_that_only_just_reaches_the_core_of_a_loss_is_not_heavy():
    channel = th.Channel("z + w", noise=th.Prior.mixture([0.5, 0.5], [0, 11], [0, 0]))
    found = of_loss(channel, th.Loss("huber"), residual=True)
    assert found.precision == pytest.approx(special.erf(1.75 / 1.4**0.5) / 2.8, rel=1e-10)


def test_a_piece_that_is_never_reached_adds_nothing():
    found = of_loss(th.Channel("max(z - 60, 0)"), th.Loss("square"))
    assert found.square == pytest.approx(0.9 / 1.4**2)


def test_impossible_overlaps_give_no_number():
    assert np.isnan(of_loss(CHANNELS["probit"], th.Loss("hinge"), Overlaps(1, 1.2, 1, -0.4))).all()


def test_the_entropy_of_additive_gaussian_noise():
    expected = math.log(2 * math.pi * math.e * (1.5 - 0.49 / 0.9)) / 2
    assert side.entropy(th.Channel("z + w", noise=0.3), GENERIC) == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize(("variance", "alpha"), [(0, 2), (1e-14, 2), (5, 3.071360504)])
def test_where_logistic_data_separate(variance, alpha):
    prior = th.Prior.bernoulli_gaussian(1, variance=variance)
    assert th.separability(prior, "logistic") == pytest.approx(alpha, rel=1e-9)


def test_where_flipped_labels_separate():
    def shortfall(t):
        def weighed(u):
            a = t * u
            mean = (1 + a * a) * special.ndtr(-a) - a * normal(a, 1)
            return mean * normal(u, 1) * (1.8 if u > 0 else 0.2)

        return integrate.quad(weighed, -12, 12, points=[0])[0]

    prior, least = th.Prior.bernoulli_gaussian(0.3), optimize.minimize_scalar(shortfall).fun
    assert th.separability(prior, th.Channel("-sign(z)*w", FLIPS)) == pytest.approx(1 / least, 1e-8)
    assert th.separability(prior, "sign(z)") == math.inf
    with pytest.raises(th.InputError, match="other than -1 and 1"):
        th.separability(prior, "poisson")
