import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest

import theory as th
from theory.base.threads import cached_property
from theory.numerics.arithmetic import precision

PATIENCE = 120  # seconds; only a deadlock waits this long


@pytest.fixture
def pool():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as threads:
        yield threads
    sys.setswitchinterval(usual)


def test_threads_get_the_digits_that_they_get_alone(pool):
    J, h, before = th.Penalty("log(cosh(x))"), np.linspace(0.1, 3, 12), mpmath.mp.prec

    def precisely(digits):
        return [J.prox(point, 0.7, digits=digits) for point in h]

    def derivations():
        return [th.Penalty(f"abs(x - sqrt({k}))").derivation().summary() for k in (13, 17, 19)]

    jobs = [
        lambda: precisely(100),
        lambda: precisely(20),
        lambda: th.Penalty("sqrt(3 + x**4)").prox(1e200 * h, 0.7).tolist(),  # falls back on mpmath
        derivations,
    ]
    together = [future.result() for future in [pool.submit(job) for job in jobs]]
    assert mpmath.mp.prec == before
    assert together == [job() for job in jobs]


@pytest.mark.parametrize("name", ["l1", "scad", "lp", "log_cosh", "log(abs(x) + sqrt(lam))"])
def test_float64_does_not_wait_for_work_in_mpmath(pool, name):
    J, h = th.Penalty(name), np.linspace(-3, 3, 7)
    with precision(100):
        x = pool.submit(J.prox, h, 0.37).result(PATIENCE)
    assert np.array_equal(x, J.prox(h, 0.37))


def test_two_threads_can_be_inside_one_cached_property(pool):
    """Otherwise one that waits there for mpmath would block the one that is using mpmath."""
    meeting = threading.Barrier(2, timeout=PATIENCE)

    class Visitor:
        place = cached_property(lambda _: meeting.wait())

    assert sorted(pool.map(lambda visitor: visitor.place, [Visitor(), Visitor()])) == [0, 1]
