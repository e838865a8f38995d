import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import theory as th
from theory.base import memory
from theory.cli.main import main
from theory.studies.sampling import plan

MB = 10**6
MODEL = th.Model(th.Prior.bernoulli_gaussian(0.1), 0.5)
linux = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")


def version_1(limit, used, cached=0):
    stat = f"inactive_file 0\ntotal_inactive_file {cached * MB}\n"
    return {"limit_in_bytes": limit * MB, "usage_in_bytes": used * MB, "stat": stat}


def version_2(limit, used, cached=0):
    stat = f"anon 5\ninactive_file {cached * MB}\nactive_file 0\n"
    return {"max": limit * MB if limit else "max", "current": used * MB, "stat": stat}


@linux
@pytest.mark.parametrize(
    ("membership", "groups", "free"),
    [
        ("0::/", {".": version_2(50, 30, cached=10)}, 30),
        ("0::/job/step", {"job": version_2(50, 30), "job/step": version_2(None, 10)}, 20),
        ("0::/job/step", {"job": version_2(90, 30), "job/step": version_2(15, 10)}, 5),
        ("0::/job", {"job": version_2(None, 30), "other": version_2(1, 0)}, 99),
        ("0::/", {".": version_2(50, 51)}, 0),
        ("5:cpu,cpuacct:/x\n4:memory:/docker/f00\n0::/", {"memory": version_1(50, 30, 10)}, 30),
        ("4:memory:/a/b", {"memory/a": version_1(50, 30), "memory/a/b": version_1(9**12, 1)}, 20),
        ("", {}, 99),
    ],
)
def test_the_tightest_cgroup_decides(tmp_path, monkeypatch, membership, groups, free):
    (tmp_path / "cgroup").write_text(membership)
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / group / f"memory.{name}").write_text(f"{content}".strip() + "\n")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=99 * MB))
    assert memory.free_memory() == free * MB
    with pytest.raises(th.InputError, match=f"{free / 1000:.3g} GB are free"):
        MODEL.sample(6000)


@linux
def test_a_limit_on_the_address_space_gives_the_usual_refusal():
    program = (
        "import psutil, theory as th\n"
        "model, me = th.Model(th.Prior.bernoulli_gaussian(0.1), 0.5), psutil.Process()\n"
        "me.rlimit(psutil.RLIMIT_AS, [me.memory_info().vms + 10**8] * 2)\n"
        "model.sample(10_000)"
    )
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "InputError: a 5000 x 10000 matrix needs 0.4 GB" in errors


def test_a_failed_allocation_is_a_refusal_on_the_command_line(tmp_path, monkeypatch):
    (tmp_path / "c.toml").write_text("[model]\nalpha = 0.5\ndensity = 0.1")
    monkeypatch.setattr(th, "sweep", lambda *_: np.empty(2**58))
    result = CliRunner().invoke(main, ["sweep", str(tmp_path / "c.toml"), "--store", str(tmp_path)])
    assert result.exit_code == 2 and "more memory" in result.stderr


def test_less_memory_gives_the_same_numbers_or_a_refusal(monkeypatch):
    def run(free):
        monkeypatch.setattr(memory, "free_memory", lambda: free)
        return th.simulate(vamp, MODEL, 1000, 300, trials=1)

    vamp = th.VAMP("abs(x)")
    dense, lazy = (plan(vamp, MODEL, 1000, 300, lazy) for lazy in (False, True))
    assert_array_equal(run(dense.bytes).mse, run(1e12).mse)
    with pytest.raises(th.InputError, match="dense matrix needs"):
        run(lazy.bytes)
