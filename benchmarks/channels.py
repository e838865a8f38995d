"""Theory under other losses and channels: the fixed point that `predict` reaches, and thresholds.

Each run starts afresh, with the formulas already read. The first row is Sur and Candès's setting.
"""

from functools import partial

import theory as th
from benchmarks._timing import Row, best_time, command_time
from theory.evolution.separability import separable_below

BG = th.Prior.bernoulli_gaussian


def outliers(share, variance):
    return th.Channel("z + w", noise=th.Prior.mixture([1 - share, share], [0, 0], [variance, 100]))


def bayes(prior, channel):
    return th.AMP(th.Bayes(prior), loss=th.Bayes(channel))


def afresh(work):
    return best_time(lambda: (separable_below.cache_clear(), work()))


def end_point(amp, model):
    return afresh(lambda: th.predict(amp, model, 0).end_point)


def measure():
    sign, probit = th.Channel("sign(z)"), th.Channel("sign(z + w)", noise=0.25)
    for loss, penalty, gamma, prior, alpha, channel, name in (
        ("logistic", "0", 1, BG(1, 0, 5), 10, "logistic", "labels"),
        ("logistic", "l1", 0.2, BG(0.1, 0, 25), 2, "logistic", "labels"),
        ("logistic", "ridge", 0.1, BG(1), 3, sign, "signs"),
        ("hinge", "ridge", 0.5, BG(1), 2, probit, "noisy signs"),
        ("hinge", "l1", 0.5, BG(0.1, 0, 10), 1.5, sign, "signs"),
        ("huber", "0", 1, BG(1, 0, 36), 5, outliers(0.05, 1), "outliers"),
        ("absolute", "l1", 1, BG(0.1), 0.8, outliers(0.1, 0.01), "outliers"),
        ("poisson", "ridge", 0.5, BG(1, 0, 0.3), 3, "poisson", "counts"),
    ):
        amp, model = th.AMP(penalty, gamma, loss=loss), th.Model(prior, alpha, channel=channel)
        yield Row(f"`{loss}` and `{penalty}`, on {name}", end_point(amp, model))
    model = th.Model(BG(0.1), 1, channel=th.Channel("sign(z + w)", noise=0.01))
    yield Row("Bayes, one-bit sensing", end_point(bayes(model.prior, model.channel), model))
    signs = th.Prior.sparse(1, [-1, 1])
    for name, prior, channel, line in (
        ("perceptron", signs, sign, "reached"),
        ("perceptron", signs, sign, "information"),
        ("phase retrieval", BG(1), th.Channel("abs(z)"), "reached"),
    ):
        find = partial(th.critical_alpha, bayes(prior, channel), prior, line=line, channel=channel)
        yield Row(f"`critical_alpha`, {name}, {line}", best_time(find))
    yield Row("`separability`", afresh(partial(th.separability, BG(1, 0, 5), "logistic")))
    model = th.Model(BG(1), 2, channel=probit)
    tune = partial(th.best_gamma, "ridge", model, loss="hinge", measure="angle")
    yield Row("`best_gamma`, `hinge` and `ridge`", best_time(tune))
    options = "--loss logistic --channel logistic --gamma 0.2 --density 0.1 --alpha 2"
    yield Row("`theory predict`, logistic", command_time("predict", *options.split()))
