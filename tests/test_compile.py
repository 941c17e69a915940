"""`cbptool compile`, and the processes that help a first `train` to compile."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import DIGITS, IRIS, PENGUINS, refused, start, wait_until

from cbptool.compiling import first_run, jobs, workers
from cbptool.errors import CbptoolError
from cbptool.system import cache, limits

EVERY_JOB = """
import json
from cbptool.compiling.jobs import JOBS
from cbptool.kernels.signatures import every_kernel

for job in JOBS.values():
    job()
print(json.dumps({
    name: [kernel._cache.entry(signature, kernel.targetctx) for signature in kernel.signatures]
    for name, kernel in every_kernel().items()
}))
"""

USERS_JOBS = f"""
import logging
import numpy as np, polars as pl
import cbptool

logging.basicConfig(level="INFO")
digits, penguins = {str(DIGITS)!r}, {str(PENGUINS)!r}
pl.read_csv(penguins, null_values="NA").write_parquet("penguins.parquet")
x = np.random.default_rng(1).normal(size=(300, 6))
frozen = x.astype(np.float32)
frozen.flags.writeable = False
arrays = (np.asfortranarray(x), x[:, ::2], x[:, :1], frozen, (x * 9).astype(np.int16), x > 0)
for data, options in [
    (digits, dict(init="vq", features="gradient", pca=30, epochs=1)),
    (digits, dict(init="vq", k=60, method="kmeans", shape="elliptical", epochs=1)),
    (penguins, dict(init="vq", metric="full", balance=True)),
    ("penguins.parquet", dict(init="fsm", transfer="rectangular")),
    (penguins, dict(init="auto")),
    (penguins, dict(init="auto", k=6)),
    (penguins, dict(init="empty", epochs=2)),
    *((cbptool.Dataset.from_arrays(array, x[:, 0] > 0), dict(init="vq", epochs=1)) for array in arrays),
    *((cbptool.Dataset.from_arrays(array, x[:, 0] > 0), dict(init="auto")) for array in arrays),
]:
    model = cbptool.train(data, **options)
    cbptool.predict(data, model, proba=True, reject=0.9)
    cbptool.explain(data, model)
    cbptool.check(data, model)
    cbptool.evaluate(data, model)
cbptool.cv(penguins, folds=2)
for init in ("vq", "auto"):
    mass = cbptool.read_data(penguins, label="body_mass_g", task="number")
    cbptool.predict(mass, cbptool.train(mass, init=init), reasons=1, interval=0.8)
"""


def using(folder):
    return os.environ | {"CBPTOOL_CACHE": str(folder)}


@pytest.fixture(scope="module")
def entries():
    """Each kernel's entries that `compile` makes. Its jobs run on the tests' own cache, which is quicker."""
    return json.loads(subprocess.check_output([sys.executable, "-c", EVERY_JOB]))


def fill(folder, entries, but=()):
    os.mkdir(folder, 0o700)
    for name in (name for names in entries.values() for name in names if not name.startswith(but)):
        shutil.copy(cache.folder() / name, folder)


def test_after_compile_no_job_compiles(entries):
    assert [kernel for kernel, names in entries.items() if not names] == [], "add a job to compiling/jobs.py"
    fill("cache", entries)
    filled = set(os.listdir("cache"))
    ran = subprocess.run([sys.executable, "-c", USERS_JOBS], env=using("cache"), capture_output=True, text=True)
    assert ran.returncode == 0 and "Trained" in ran.stderr, ran.stderr
    assert set(os.listdir("cache")) == filled and "Compiling" not in ran.stderr


def test_compile_makes_what_is_missing_and_reports_a_job_that_fails(entries, monkeypatch):
    fill("cache", entries, but="lvq.")
    monkeypatch.setenv("CBPTOOL_CACHE", str(Path("cache").absolute()))
    monkeypatch.setattr(cache, "folder", cache.folder.__wrapped__)
    monkeypatch.setattr(jobs, "JOBS", {"quantizers": None})  # The workers have the real table.
    assert workers.compile() == {"folder": os.environ["CBPTOOL_CACHE"], "new": 1}
    monkeypatch.setattr(jobs, "JOBS", {"absent": None})
    with pytest.raises(CbptoolError, match=r"for absent: KeyError"):
        workers.compile()


def test_compile_refuses_a_cache_that_it_cannot_use():
    os.mkdir("open")
    os.chmod("open", 0o777)
    assert "CBPTOOL_CACHE" in refused("compile", status=1, env=using("open"))


@pytest.mark.skipif(os.getuid() != 0, reason="needs a folder of root's")
def test_another_user_trusts_roots_cache_only_where_it_was_asked_for(monkeypatch):
    os.mkdir("cbptool", 0o755)
    monkeypatch.setattr(os, "getuid", lambda: 1234)
    monkeypatch.setenv("CBPTOOL_CACHE", "cbptool")
    assert cache.folder.__wrapped__() == Path("cbptool").absolute()
    monkeypatch.delenv("CBPTOOL_CACHE")
    for name in ("XDG_CACHE_HOME", "TMPDIR"):
        monkeypatch.setenv(name, os.getcwd())
    assert cache.folder.__wrapped__() is None


def test_a_suspended_process_does_not_hold_up_another_for_ever(monkeypatch):
    holder = "import sys; from cbptool.system import cache\nwith cache.making('k'): print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder], env=using("cache"), **pipes) as process:
        process.stdout.readline()
        monkeypatch.setattr(cache, "folder", lambda: Path("cache"))
        monkeypatch.setattr(cache, "_PATIENCE", 0.1)
        with cache.making("k"):
            cache.save("k", b"code")
        assert process.poll() is None and cache.load("k") == b"code"
    assert os.listdir("cache") == ["k"]


def test_the_list_for_a_first_run_is_current_and_gives_the_entries_that_training_asks_for(entries):
    probe = (
        "from cbptool.compiling import first_run; from cbptool.kernels.signatures import compile_call\n"
        "for init in first_run.STARTS: [compile_call(call) for call in first_run.calls(init)]\n"
        "print(first_run.recorded(), end='')"
    )
    fill("cache", entries)
    filled = set(os.listdir("cache"))
    recorded = subprocess.check_output([sys.executable, "-c", probe], env=using("cache"), text=True)
    assert recorded == first_run.LIST.read_text(), "run: make reference"
    assert set(os.listdir("cache")) == filled


def running_children(parent):
    children = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, its_parent = status.read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        children += [status.parent] * (int(its_parent) == parent and state != "Z")
    return children


def has_ended(process):
    try:
        return not (process / "cmdline").read_bytes()
    except OSError:
        return True


@pytest.mark.skipif(limits.cores() < 2 or sys.platform != "linux", reason="needs a spare core, and /proc")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_first_train_has_help_that_ends_with_it(number, status):
    with start("train", IRIS, "--init vq --threads 2 -o m.h5", env=using("cache")) as process:
        wait_until(lambda: running_children(process.pid))
        [worker] = running_children(process.pid)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    wait_until(lambda: has_ended(worker))
    assert process.returncode == status and not list(Path("cache").glob("backprop.*")) and not Path("m.h5").exists()
