import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

import theory as th

MIXTURE = th.Prior.mixture([0.7, 0.2, 0.1], [0, 1, -2], [0, 0.25, 0])


def posterior_by_quadrature(density, slab, h, lam):
    def moment(k):
        f = lambda x: x**k * slab.pdf(x) * stats.norm.pdf(h - x, scale=lam**0.5)  # noqa: E731
        lo, hi = np.clip(slab.support(), h - 12, h + 12)
        smooth = integrate.quad(f, lo, hi, points=[0, h], epsabs=0, epsrel=1e-11)[0]
        return density * smooth + (k == 0) * (1 - density) * stats.norm.pdf(h, scale=lam**0.5)

    total, first, second = map(moment, range(3))
    return first / total, second / total - (first / total) ** 2


@pytest.mark.parametrize("slab", [stats.laplace(), stats.uniform(-1, 3), stats.expon()])
def test_posterior_under_a_scipy_distribution(slab):
    bayes = th.Bayes(th.Prior.sparse(0.2, slab))
    for h, lam in (0.7, 0.1), (-0.2, 1.0):
        expected = posterior_by_quadrature(0.2, slab, h, lam)
        assert_allclose([bayes.mean(h, lam), bayes.variance(h, lam)], expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("new", "same"),
    [
        (lambda: stats.Normal(), stats.norm()),
        (lambda: 2 * stats.Uniform(a=0, b=1) - 0.5, stats.uniform(-0.5, 2)),
        (lambda: stats.truncate(stats.Normal(), 0, 2), stats.truncnorm(0, 2)),
        (lambda: stats.Binomial(n=5, p=0.3), stats.binom(5, 0.3)),
        (lambda: stats.make_distribution(stats.poisson)(mu=2), stats.poisson(2)),
    ],
)
def test_both_styles_of_scipy_distribution_give_the_same_prior(new, same):
    priors = th.Prior.sparse(0.2, new()), th.Prior.sparse(0.2, same)
    assert_allclose(*(th.Bayes(prior).mean([-0.4, 0.9, 3], 0.1) for prior in priors), atol=1e-9)
    draws = [priors[0].sample(50_000, np.random.default_rng(0)) for _ in range(2)]
    assert np.array_equal(*draws)
    assert np.mean(draws[0] ** 2) == pytest.approx(priors[1].power, rel=0.06)


def test_a_scipy_mixture_keeps_a_rare_and_narrow_component():
    parts = [stats.Normal(), stats.Normal(mu=30, sigma=0.01)]
    priors = (
        th.Prior.sparse(1, stats.Mixture(parts, weights=[0.9999, 0.0001])),
        th.Prior.mixture([0.9999, 0.0001], [0, 30], [1, 1e-4]),
    )
    assert_allclose(*(th.Bayes(prior).mean([0.5, 29.9], 0.1) for prior in priors), rtol=1e-8)


def test_a_histogram_is_a_mixture_of_its_bins():
    counts, bins = np.histogram(np.random.default_rng(0).standard_normal(1000), 60)
    histogram, h = stats.rv_histogram((counts, bins), density=False), 0.7
    for slab, edges in (histogram, bins), (histogram(1, 2), 1 + 2 * bins):
        noise = stats.norm(h, 0.3)
        mean = h - 0.09 * (counts @ np.diff(noise.pdf(edges))) / (
            counts @ np.diff(noise.cdf(edges))
        )
        assert th.Bayes(th.Prior.sparse(1, slab)).mean(h, 0.09) == pytest.approx(mean, rel=1e-10)


def test_the_name_of_a_prior_tells_distributions_apart():
    slabs = stats.Normal(mu=1), stats.Normal(mu=-1), stats.Normal(mu=1.0, sigma=1)
    first, mirrored, again = (repr(th.Prior.sparse(0.1, slab)) for slab in slabs)
    assert mirrored != first == again


@given(st.floats(-4, 4), st.floats(0.05, 3))
def test_the_slope_is_the_derivative_of_the_posterior_mean(h, lam):
    bayes = th.Bayes(MIXTURE)
    rise = (bayes.mean(h + 1e-6, lam) - bayes.mean(h - 1e-6, lam)) / 2e-6
    assert bayes.slope(h, lam) == pytest.approx(rise, rel=1e-5, abs=1e-8)


def test_the_posterior_far_in_the_tails_is_finite():
    bayes = th.Bayes(th.Prior.bernoulli_gaussian(0.1))
    assert_allclose(bayes.mean([1e6, -1e-30], 1e-12), [1e6 / (1 + 1e-12), 0], atol=1e-30)


@pytest.mark.parametrize("denoiser", ["abs(x)", "scad", "lp", "bayes"])
def test_a_gaussian_slab_predicts_as_the_mixture_does(denoiser):
    def errors(prior):
        amp = th.AMP(th.Bayes(prior)) if denoiser == "bayes" else th.AMP(denoiser, 0.02)
        return th.predict(amp, th.Model(prior, 0.6, 1e-3), steps=4).mse

    exact = errors(th.Prior.bernoulli_gaussian(0.1))
    assert_allclose(errors(th.Prior.sparse(0.1, stats.norm())), exact, rtol=1e-8)
    quantiles = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    assert_allclose(errors(th.Prior.sparse(0.1, quantiles)), exact, rtol=3e-3)


@pytest.mark.parametrize(
    "prior",
    [MIXTURE, th.Prior.sparse(0.3, stats.t(9)), th.Prior.from_samples(np.arange(-5, 95).clip(0))],
)
def test_samples_have_the_stated_density_and_power(prior):
    x = prior.sample(200_000, np.random.default_rng(0))
    assert np.mean(x != 0) == pytest.approx(prior.density, abs=0.005)
    assert np.mean(x**2) == pytest.approx(prior.power, rel=0.03)


BG = th.Prior.bernoulli_gaussian(0.1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: th.Prior.mixture([0.5, 0.4], [0, 1], [0, 1]), "sum to 1"),
        (lambda: th.Prior.mixture([0.5, 0.5], [0, 1], [0, -1]), "variance must not be negative"),
        (lambda: th.Prior.mixture([1.5, -0.5], [0, 1], [0, 1]), "weight must not be negative"),
        (lambda: th.Prior.mixture([0.5, 0.5], [0, np.nan], [0, 1]), r"means\[1\] is nan"),
        (lambda: th.Prior.mixture([0.5, 0.5], [0], [0, 1]), "there are 2 weights"),
        (lambda: th.Prior.bernoulli_gaussian(1.2), "between 0 and 1"),
        (lambda: th.Prior.sparse(0.1, stats.cauchy()), "no finite variance"),
        (lambda: th.Prior.sparse(0.1, stats.gamma), "one value for each parameter"),
        (lambda: th.Prior.sparse(0.1, stats.Normal(mu=[0, 1])), "one value for each parameter"),
        (lambda: th.Prior.sparse(0.1, stats.Binomial(n=5, p=2)), "not valid"),
        (lambda: th.Model(BG, 0), "alpha must be positive"),
        (lambda: th.Model(BG, 0.5, -1), "noise_var must not be negative"),
        (lambda: th.Model(0.1, 0.5), "must be a Prior"),
        (lambda: th.Model(BG, 0.5, ensemble="gaussian", condition=3), "does not use condition"),
        (lambda: th.AMP("l1", gamma=np.nan), "gamma must be a finite number"),
        (lambda: th.AMP(th.Bayes(BG), gamma=0.02), "leave gamma and lam0 out"),
        (lambda: th.solve([[1]], [1], "abs(x)", lam=0.02), "weight of the penalty is gamma"),
        (lambda: th.AMP("l1", schedule="fixed"), "lam0"),
        (lambda: th.AMP("l1", gamma=0.1, kappa=1), "without regard to gamma"),
        (lambda: th.simulate(th.AMP("l1"), th.Model(BG, 0.5), n=10**10), "GB of memory"),
        (lambda: th.simulate(th.AMP("l1"), th.Model(BG, 0.5), 10**6, lazy=False), "GB of memory"),
        (lambda: th.simulate(th.RelaxedBP("l1"), th.Model(BG, 0.5), n=10**5), "GB of memory"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(th.InputError, match=cause):
        make()
