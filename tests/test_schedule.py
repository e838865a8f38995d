import numpy as np
import pytest

import theory as th

BG = th.Prior.bernoulli_gaussian
L1 = th.AMP("l1")


@pytest.mark.parametrize("density", [1e-6, 1e-5, 1e-4, 1e-3, 0.02, 0.2, 0.5])
def test_state_evolution_recovers_anywhere_above_the_boundary(density):
    prior = BG(density)
    for alpha in th.critical_alpha(L1, prior) * np.array([1.03, 1.2, 1.6, 2.2, 3.4, 5, 10]):
        assert th.predict(L1, th.Model(prior, alpha), 1000).mse[-1] < 1e-12 * density


@pytest.mark.parametrize("method", [th.ADMM("l1"), th.FISTA("l1", 1e-9)])
def test_other_methods_have_an_end_point_at_very_low_density(method):
    prior = BG(1e-4)
    assert (
        th.predict(method, th.Model(prior, 2 * th.critical_alpha(L1, prior))).end_point.mse < 1e-9
    )


def test_no_run_diverges_near_a_square_matrix_unless_the_rule_is_literal():
    grid = {"alphas": [0.8, 0.95, 1], "densities": [0.3], "n": 600, "executor": 1}
    assert (th.phase_diagram(L1, trials=30, **grid).success == 1).all()
    assert th.phase_diagram(th.AMP("l1", schedule="bp"), trials=30, **grid).diverged.sum() >= 5


def test_damping_moves_no_fixed_point():
    model, amp = th.Model(BG(0.9), 1.2, noise_var=1e-4), th.AMP("l1", 1e-4)
    instances = [model.sample(100, seed) for seed in range(12)]
    runs = [(A, y, th.run(amp, A, y, 3000)) for A, y, _ in instances]
    damped = [(A, y, run) for A, y, run in runs if run.state.damping]
    assert damped
    assert all(th.certify(A, y, run, "l1", 1e-4).optimal for A, y, run in damped)


def test_no_run_diverges_with_only_a_few_rows():
    diagram = th.phase_diagram(L1, [0.02, 0.05], [0.005, 0.3], 500, 10, 300, executor=1)
    assert not diagram.diverged.any()
