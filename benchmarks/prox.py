"""Each formula is analysed in a new process, and timed on the processor after the imports. A prox
is timed on Gaussian h, beside the fastest hand-written NumPy that we know.
"""

import statistics
import subprocess
import sys

import numpy as np

import theory as th
from benchmarks._formulas import FROM_PAPERS, FROM_TESTS
from benchmarks._timing import Row, best_time, command_time
from theory.symbolic.language import PENALTY


def scad(h, lam, a=3.7):
    middle = ((a - 1) * h - np.copysign(a * lam, h)) / (a - 1 - lam)
    size = np.abs(h)
    return np.where(size <= 1 + lam, h - h.clip(-lam, lam), np.where(size <= a, middle, h))


BY_HAND = {
    "l1": lambda h, lam: h - h.clip(-lam, lam),
    "elastic_net": lambda h, lam: (h - h.clip(-lam, lam)) / (1 + lam),
    "huber": lambda h, lam: h - (h * (lam / (1 + lam))).clip(-lam, lam),
    "scad": scad,
    "l0": lambda h, lam: np.where(np.abs(h) > np.sqrt(2 * lam), h, 0),
}


def analysis_times(formula):
    """The seconds until `Penalty(formula)` is ready, and until its closed forms are too."""
    code = (
        "from time import process_time as now; from theory import Penalty; began = now();"
        f"J = Penalty({formula!r}); print(now() - began); J.derivation(); print(now() - began)"
    )
    return tuple(map(float, subprocess.check_output([sys.executable, "-c", code]).split()))


def analyses():
    formulas = [*PENALTY.named, *FROM_TESTS, *FROM_PAPERS.values()]
    tasks = "analyse a formula", "analyse a formula, with closed forms"
    for task, times in zip(tasks, zip(*map(analysis_times, formulas), strict=True), strict=True):
        worst, slowest = max(zip(times, formulas, strict=True))
        yield Row(f"{task}: median of {len(formulas)}", statistics.median(times))
        yield Row(f"{task}: worst", worst, note=f"`{slowest}`")


def measure():
    yield from analyses()
    for n in 1000, 10**6:
        h = 2 * np.random.default_rng(0).standard_normal(n)
        for name, by_hand in BY_HAND.items():
            J = th.Penalty(name)
            assert np.allclose(J.prox(h, 0.7), by_hand(h, 0.7))
            times = [best_time(lambda f=f, h=h: f(h, 0.7), 0.3) for f in (J.prox, by_hand)]
            yield Row(f"prox of {name}, {n:,} entries", times[0], "by hand", times[1])
        for J in th.Penalty("lp"), th.Bayes(th.Prior.bernoulli_gaussian(0.1)):
            name = "Bayes" if isinstance(J, th.Bayes) else "lp"
            yield Row(f"prox of {name}, {n:,} entries", best_time(lambda J=J, h=h: J.prox(h, 0.7)))
    yield Row("`theory --help`", command_time("--help"))
    yield Row("`theory prox scad`", command_time("prox", "scad"))
