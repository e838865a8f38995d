"""Losses, channels and starts in `compare`, in sweeps and on the command line."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from test_cli import theory

import theory as th

NORMAL = th.Prior.bernoulli_gaussian(1)
BAYES = ["--penalty", "bayes", "--loss", "bayes", "--density", 1]
RIDGE = ["--penalty", "ridge", "--gamma", 0.5, "--density", 1, "--alpha", 2]


def trials(method, model, seed=0, **options):
    return th.simulate(method, model, 2000, 8, seed=seed, executor=1, **options)


@pytest.mark.parametrize(
    ("loss", "channel"), [("hinge", th.Channel("sign(z + w)", 0.25)), ("poisson", "poisson")]
)
def test_compare_tells_the_right_alpha_from_a_wrong_one(loss, channel):
    amp = th.AMP("ridge", 0.5, loss=loss)
    right, wrong = (th.Model(NORMAL, alpha, channel=channel) for alpha in (2, 2.6))
    observed = trials(amp, right)
    assert th.compare(th.predict(amp, right, 8), observed).agrees
    assert th.compare(th.predict(amp, wrong, 8), observed).agrees is False


def test_noise_that_falls_short_of_its_variance_is_no_disagreement():
    amp, model = (
        th.AMP("ridge", 0.5),
        th.Model(NORMAL, 2, channel=th.Channel("z + w", stats.t(2.1))),
    )
    comparison = th.compare(th.predict(amp, model, 8), trials(amp, model))
    assert comparison.observed[-1] < 0.6 * comparison.predicted[-1]
    assert comparison.agrees and "weak evidence" in comparison.reason


def test_a_prediction_and_its_trials_must_start_alike():
    amp, model = th.AMP("ridge", 0.5), th.Model(NORMAL, 2, 0.1)
    observed = trials(amp, model, overlap=0.5)
    assert th.compare(th.predict(amp, model, 8, overlap=0.5), observed).agrees
    for overlap in None, 0.4:
        with pytest.raises(th.InputError, match="the same overlap"):
            th.compare(th.predict(amp, model, 8, overlap=overlap), observed)


def test_a_sweep_gives_each_formula_its_parameters_and_predicts_each_cell():
    model = {"density": 1, "alpha": 3, "channel": "z + s*w", "noise_var": 0.1, "outliers": [0, 0.1]}
    algorithm = {"penalty": "huber", "loss": "huber", "gamma": 0.5}
    parameters = {"s": 2, "loss": {"delta": [0.5, 3]}, "penalty.delta": 2}
    tables = {"model": model, "algorithm": algorithm, "parameters": parameters}
    table = th.sweep({"n": 1000, "steps": 6, "trials": 4, "overlap": 0.3, **tables}).table()
    assert_allclose(table["mse"], table["predicted_mse"], rtol=0.15)
    assert (table["outliers"][2], table["parameters.loss.delta"][2]) == (0.1, 0.5)
    channel = th.Channel("z + 2*w", th.Prior.mixture([0.9, 0.1], [0, 0], [0.1, 100]))
    amp = th.AMP(th.Penalty("huber", delta=2), 0.5, loss=th.Loss("huber", delta=0.5))
    predicted = th.predict(amp, th.Model(NORMAL, 3, channel=channel), 6, overlap=0.3)
    assert table["predicted_mse"][2] == pytest.approx(predicted.mse[-1])


def test_the_bayes_loss_of_a_sweep_follows_the_channel_of_each_cell():
    model = {"density": 1, "alpha": 3, "channel": "sign(z + w)", "noise_var": [0, 1]}
    algorithm = {"penalty": "bayes", "loss": "bayes"}
    found = th.sweep({"n": 100, "steps": 3, "trials": 2, "model": model, "algorithm": algorithm})
    assert [cell.method.loss.channel for cell in found.cells] == [
        th.Channel("sign(z)"),
        th.Channel("sign(z + w)", 1),
    ]


def test_phase_retrieval_recovers_from_a_start_with_an_overlap():
    amp = th.AMP(th.Bayes(NORMAL), loss=th.Bayes("abs(z)"))
    found = th.phase_diagram(amp, [0.9, 3], [1], 300, 2, 60, channel="abs(z)", overlap=0.2)
    assert found.success.ravel().tolist() == [0, 1]


def test_the_predicted_line_is_that_of_the_channel_unless_the_start_beats_it():
    def line(prior, loss=None, **options):
        amp = th.AMP(th.Bayes(prior), loss=loss)
        return th.phase_diagram(amp, [2], [1], 20, 1, 1, prior=lambda _: prior, **options).predicted

    signs = th.Prior.from_samples([-1, 1])
    assert line(signs, th.Bayes("sign(z)"), channel="sign(z)") == pytest.approx(1.492632, abs=1e-5)
    assert line(signs, overlap=0.01) == line(signs) < 0.5
    assert np.isnan(line(signs, overlap=0.9999))


def test_the_commands_reach_known_values():
    def printed(*arguments):
        return json.loads(theory(*arguments, "--json").stdout)

    huber = ["--loss", "huber", "--set", "delta=3", "--penalty", 0, "--gamma", 1, "--steps", 40]
    model = ["--density", 1, "--signal-variance", 36, "--alpha", 5, "--noise-var", 1]
    found = printed("predict", *huber, *model, "--outliers", 0.05)
    assert found["mse"][-1] == pytest.approx(0.4121909524, rel=1e-6)
    signs = ["--channel", "sign(z)", "--signal", "signs"]
    found = printed("boundary", *BAYES, *signs, "--line", "information")
    assert found["critical_alpha"] == pytest.approx([1.2447], abs=1e-3)
    even = ["--channel", "abs(z)", "--overlap", 0.2, "--alpha", 1, "--steps", 4]
    assert printed("compare", *BAYES, *even, "--n", 2000)["agrees"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--student", 1, "--noise-var", 1], "infinite variance"),
        (["--student", 3], "needs a positive noise_var"),
        (["--outliers", 2], "outliers"),
        (["--outlier-var", 2], "needs outliers"),
        (["--channel", "logistic", "--noise-var", 1], "takes no noise"),
        (["--channel", "Heaviside(z)", "--loss", "hinge"], "must be -1 or 1"),
        (["--loss", "huber", "--algorithm", "vamp"], "cannot take the loss"),
        (["--loss", "tukey", "--channel", "c*z", "--set", "c=2"], "loss.c or channel.c"),
        (["--overlap", 2], "overlap"),
        (["--signal-variance", 0], "signal_variance"),
    ],
)
def test_bad_options_are_refused_with_the_cause(options, cause):
    result = theory("compare", *RIDGE, *options)
    assert result.exit_code == 2 and cause in result.stderr
