import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import theory as th
from theory.algorithms.admm.unrolled import UnrolledADMM
from theory.matrices.data import Data
from theory.matrices.differences import BOUNDARIES

COLUMNS = np.array([[1.0, 1, 1], [1, 1, 2], [1, 2, 2]]).T
MODEL = th.Model(th.Prior.bernoulli_gaussian(0.1), 0.5, 4e-4)


def measured_rate(F, G, rho, relaxation):
    """The spectral radius of one real step, found by starting it from each unit vector."""
    n = len(F[0])
    f, g = (th.least_squares(root, np.zeros(len(root))) for root in (F, G))
    split, images = th.Split([th.Block(f), th.Block(g, -1)]), []
    for z, u in np.eye(2 * n).reshape(-1, 2, n):
        state = th.minimise(split, 1, start=[z, z], u=u, rho=rho, relaxation=relaxation).state
        images.append(np.r_[state.z, state.u])
    return np.abs(np.linalg.eigvals(images)).max()


@given(st.integers(0, 1000), st.floats(0.05, 20), st.floats(0.5, 2))
def test_the_rate_is_that_of_the_method(seed, rho, relaxation):
    F, G = np.split(np.random.default_rng(seed).standard_normal((8, 4)), [3])
    predicted = th.admm_rate(F.T @ F, G.T @ G, rho, relaxation)
    assert predicted == pytest.approx(measured_rate(F, G, rho, relaxation), abs=1e-7)


def test_the_best_rho():
    assert th.best_rho([0.5, 3, 200], np.inf) > 1e4  # x is known, and only u is left to find
    assert th.best_rho([0.5, 200, 0.5, 200], [0, 0, np.inf, np.inf]) == pytest.approx(10)
    F, G = (M.T @ M for M in np.random.default_rng(0).standard_normal((2, 6, 5)))
    scanned = min(th.admm_rate(F, G, rho) for rho in np.geomspace(1e-3, 1e3, 500))
    assert th.admm_rate(F, G, th.best_rho(F, G)) <= scanned


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_the_denoisers_rate_is_a_half_at_twice_the_weight(boundary):
    rates = [th.denoising_rate((9, 14), 0.7, rho, boundary) for rho in (1.3, 1.4, 1.5)]
    assert rates[0] > rates[1] == pytest.approx(0.5) and rates[2] > 0.5


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_the_denoisers_error_is_its_bias_and_its_variance(boundary):
    def smooth(image):
        return th.denoise(image, 0.8, "quadratic", boundary=boundary).image

    clean = np.random.default_rng(0).random((5, 6))
    variance = sum(np.mean(smooth(pixel) ** 2) for pixel in np.eye(30).reshape(30, 5, 6))
    expected = np.mean((smooth(clean) - clean) ** 2) + 0.04 * variance
    assert th.denoising_error(clean, 0.04, [0, 0.8], boundary) == pytest.approx([0.04, expected])


def test_three_blocks_diverge_in_cyclic_order_and_converge_in_random_order():
    rates = th.multiblock_rates(COLUMNS)
    assert rates[:2] == pytest.approx((1.02784, 0.97557), abs=1e-5)
    split = th.Split([th.Block(None, column[:, None]) for column in COLUMNS], [1, 2, 4])
    assert th.minimise(split, rho=1, order="cyclic").status == "diverged"
    for run in (th.minimise(split, rho=1, order="random"), th.minimise(split)):
        assert run.converged and np.allclose(np.ravel(run.state.blocks) @ COLUMNS, [1, 2, 4])


@pytest.mark.parametrize(("penalty", "gamma"), [("abs(x)", 0.02), ("abs(x)", 0), ("scad", 0.02)])
def test_the_gradient_through_the_steps_matches_differences(penalty, gamma):
    A, y, x = MODEL.sample(40)
    data, logs = Data.checked(A, y), np.log([2, 5, 3, 9, 0.4, 0.1, 0.2, 0.05])

    def error(logs):
        return UnrolledADMM(penalty, gamma, *np.split(np.exp(logs), 2)).error_and_gradient(data, x)

    differences = [(error(logs + h)[0] - error(logs - h)[0]) / 2e-6 for h in 1e-6 * np.eye(8)]
    assert error(logs)[1] == pytest.approx(differences, rel=1e-5, abs=1e-9)


def test_unrolled_steps_beat_every_fixed_rho_on_other_instances():
    fitted = th.unroll("abs(x)", MODEL, 0.02, steps=5, n=100)
    instances = [MODEL.sample(100, seed) for seed in range(100, 120)]

    def mse(estimate):
        return np.mean([(estimate(A, y) - x) ** 2 for A, y, x in instances])

    fixed = [th.ADMM("abs(x)", 0.02, rho) for rho in np.geomspace(0.5, 16, 11)]
    least = min(mse(lambda A, y, plain=plain: th.run(plain, A, y, 5).x) for plain in fixed)
    assert mse(fitted.estimate) < 0.8 * least and fitted.mse[-1] < 0.8 * fitted.fixed_mse[-1]
    assert (
        len(fitted.to_csv().splitlines()) == 6 and len(fitted.plot(Figure().subplots()).lines) == 2
    )

    A, y, _ = instances[0]
    assert np.array_equal(th.run(fitted.method, A, y, 5, tol=0).x, fitted.estimate(A, y))
    assert th.certify(A, y, th.run(fitted.method, A, y, 5000).x, "abs(x)", gamma=0.02).optimal


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: th.admm_rate([1, -1], 1, 1), "not negative"),
        (lambda: th.admm_rate([1, 2], [1, 2, 3], 1), "2 eigenvalues"),
        (lambda: th.multiblock_rates(np.eye(9)), "limits"),
        (lambda: th.multiblock_rates(np.ones((3, 3))), "invertible"),
        (lambda: th.denoising_error(np.ones((4, 4, 3)), 1, 1), "grey"),
        (lambda: th.unroll("abs(x)", MODEL, n=10**7), "memory"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(th.InputError, match=message):
        call()
