import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_equal

import theory as th
from theory.cli.main import main

MODEL = th.Model(th.Prior.bernoulli_gaussian(0.1), 0.5, 4e-4)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def diagram(**options):
    found = th.phase_diagram(th.AMP("l1"), [0.3, 0.6], [0.1, 0.2], n=200, steps=100, **options)
    return tuple(found.each)


def test_every_executor_gives_the_same_results(client):
    def results(executor):
        trials = th.simulate(th.AMP("scad", 0.05), MODEL, 3000, 5, trials=3, executor=executor)
        return diagram(trials=3, executor=executor), trials.mse

    serial = results(1)
    with ThreadPoolExecutor(2) as threads:
        for executor in 2, threads, client, client.get_executor():
            assert_equal(results(executor), serial)


def test_consensus_keeps_each_block_on_its_worker(client):
    A, y, _ = MODEL.sample(80)
    blocks = [th.least_squares(A[rows], y[rows], 0.1) for rows in np.split(np.arange(40), 2)]
    split = th.consensus(blocks, "abs(x)", executor=client)

    def terms_by_worker():
        held = client.has_what().items()
        return {worker: [key for key in keys if "LeastSquares" in key] for worker, keys in held}

    homes, run = terms_by_worker(), th.minimise(split, tol=1e-7)
    assert terms_by_worker() == homes and list(map(len, homes.values())) == [1, 1]
    assert_allclose(run.x, th.solve(A, y, "abs(x)", 0.1).x, atol=1e-5)


def test_the_command_reaches_dask_by_its_address(client, tmp_path):
    (tmp_path / "c.toml").write_text(
        "n = 100\ntrials = 2\n[model]\nalpha = [0.2, 0.8]\ndensity = 0.1"
    )
    for store, more in ("here", []), ("dask", ["--dask", client.scheduler.address]):
        arguments = ["sweep", str(tmp_path / "c.toml"), "--store", str(tmp_path / store), *more]
        assert CliRunner().invoke(main, arguments).exit_code == 0
    assert (tmp_path / "here/table.csv").read_text() == (tmp_path / "dask/table.csv").read_text()


def test_a_killed_dask_worker_loses_nothing(client, tmp_path):
    victim, stored_at_death = min(client.run(os.getpid).values()), []

    def kill_once_work_is_under_way():
        while not (stored := list(tmp_path.glob("trials/*.json"))):
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        stored_at_death.append(len(stored))

    threading.Thread(target=kill_once_work_is_under_way, daemon=True).start()
    assert_equal(
        diagram(trials=30, executor=client, store=tmp_path), diagram(trials=30, executor=1)
    )
    assert stored_at_death[0] < 60


@pytest.mark.parametrize("how", ["killed", "retired"])
def test_consensus_carries_on_when_a_worker_leaves(client, how):
    A, y, _ = MODEL.sample(80)
    blocks = [th.least_squares(A[rows], y[rows], 0.1) for rows in np.split(np.arange(40), 2)]
    client.wait_for_workers(2)
    split = th.consensus(blocks, "abs(x)", executor=client)
    victim = next(w for w, keys in client.has_what().items() if "LeastSquares" in str(keys))
    if how == "retired":
        client.retire_workers([victim], close_workers=False)
    else:
        os.kill(client.run(os.getpid)[victim], signal.SIGKILL)
    alone = th.minimise(th.consensus(blocks, "abs(x)"), steps=5)
    assert_allclose(th.minimise(split, steps=5).x, alone.x, atol=1e-12)


@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_workers_end_with_their_parent(tmp_path, how, status):
    config, store = tmp_path / "sweep.toml", tmp_path / "store"
    config.write_text("n = 100\ntrials = 3000\n[model]\nalpha = 0.5\ndensity = 0.1")
    with subprocess.Popen(
        [sys.executable, "-m", "theory", "sweep", config, "--store", store, "--workers", "2"],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while not any(store.glob("trials/0-*")) and process.poll() is None:
            time.sleep(0.01)
        assert len(psutil.Process(process.pid).children()) >= 2
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)  # as a terminal does
        # The workers share this pipe, so it closes only once they have all ended.
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == status and b"Traceback" not in errors


def test_a_plain_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import theory as th\n"
        "model = th.Model(th.Prior.bernoulli_gaussian(0.1), 0.5)\n"
        "print(th.simulate(th.AMP('l1'), model, 500, 3, trials=2, executor=2).mse.shape)"
    )
    assert subprocess.check_output([sys.executable, script], text=True).strip() == "(2, 4)"
