"""Runs that nobody watches: signals, full disks, pipes, caches and threads."""

import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, DIGITS, IRIS, ROOT, blobs, iris, read, refused, run, shell, start, table, wait_until, write

import cbptool
from cbptool import progress
from cbptool.system import limits

LONG = {
    "adam": "--init vq -k 200 --epochs 500",
    "ambp": "--init vq -k 200 --optimizer ambp --epochs 1500",
    "fsm": "--init fsm --epochs 150",
}


def save_for_ever(models, ready):
    while True:
        for model in models:
            model.save("m.h5")
            ready.set()


def test_a_kill_while_saving_leaves_a_model():
    models = [cbptool.quantize(DIGITS, k=k, method="kmeans", epochs=0) for k in (300, 900)]
    models[0].save("m.h5")
    context = multiprocessing.get_context("fork")
    for delay in np.random.default_rng(0).uniform(0, 0.02, 100):
        ready = context.Event()
        saver = context.Process(target=save_for_ever, args=(models, ready))
        saver.start()
        assert ready.wait(60)
        time.sleep(delay)
        saver.kill()
        saver.join()
        assert len(cbptool.load("m.h5").classifier) in (300, 900)


def test_a_full_disk_leaves_the_previous_model(iris_model):
    shutil.copy(iris_model, "m.h5")
    line = refused(
        "quantize",
        DIGITS,
        "-k 100 -o m.h5",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert "m.h5" in line and Path("m.h5").read_bytes() == iris_model.read_bytes() and os.listdir() == ["m.h5"]
    assert "No space" in refused("quantize", IRIS, "-o /dev/full", status=1)


@pytest.mark.parametrize("line", ["--help", "train --help", "--version"])
def test_help_to_a_full_disk_is_one_line(line):
    [complaint] = shell(f"cbptool {line} > /dev/full", status=1).err.splitlines()
    assert "No space" in complaint


def test_devices_links_and_permissions_are_kept():
    run("quantize", IRIS, "-o /dev/null")
    assert Path("/dev/null").is_char_device()
    Path("private.h5").touch(0o600)
    os.symlink("private.h5", "link.h5")
    cbptool.quantize(IRIS).save("link.h5")
    assert Path("link.h5").is_symlink() and Path("private.h5").stat().st_mode & 0o777 == 0o600


def test_a_failure_passes_down_a_pipe():
    ran = shell(
        f"cbptool quantize absent.csv | cbptool calibrate {IRIS} | cbptool train {IRIS} -o m.h5;"
        f" echo ${{PIPESTATUS[@]}}"
    )
    assert ran.out.split() == ["3"] * 3 and len(ran.err.splitlines()) == 3 and not Path("m.h5").exists()


def test_a_closed_pipe_is_silent(iris_model):
    write("long.csv", read(IRIS) + read(IRIS)[1:] * 200)
    ran = shell(f"cbptool predict long.csv -m {iris_model} -q | head -1; echo ${{PIPESTATUS[0]}}")
    assert ran.out.split() == ["prediction", "141"] and not ran.err


def test_predict_answers_while_its_input_is_open(iris_model):
    header, *lines = IRIS.read_bytes().splitlines(keepends=True)
    with (
        start("predict - -m", iris_model, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process,
        ThreadPoolExecutor() as reader,
    ):
        try:
            process.stdin.write(header + lines[0])
            assert [reader.submit(process.stdout.readline).result(120) for _ in range(2)] == [
                b"prediction\n",
                b"setosa\n",
            ]
            process.stdin.write(lines[-1])
            assert reader.submit(process.stdout.readline).result(120) == b"virginica\n"
        finally:
            process.stdin.close()
    assert process.returncode == 0


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_file_of_many_blocks_gives_the_answers_of_one(ending):
    import polars as pl

    x, y = blobs(rows=300_000, spread=2)
    frame = pl.DataFrame(x.round(3), ["a", "b", "c"]).with_columns(id=np.arange(len(x)), label=y)
    getattr(frame, f"write_{ending}")(f"data.{ending}")
    data = cbptool.read_data(f"data.{ending}")
    model = cbptool.train(data, init="vq", k=9, epochs=1)
    model.save("m.h5")
    printed = pl.read_csv(run(f"predict data.{ending} -m m.h5").bytes)
    assert (printed["id"] == frame["id"]).all() and (
        printed["prediction"].to_numpy() == model.predict(data).astype(int)
    ).all()
    streamed, whole = cbptool.evaluate(f"data.{ending}", model), cbptool.evaluate(data, model)
    assert streamed["confusion"] == whole["confusion"] and streamed["training_data"]


@pytest.mark.parametrize("kind", LONG)
def test_a_stopped_run_resumes_to_the_model_of_an_unbroken_one(kind):
    unbroken = run("train", DIGITS, LONG[kind]).bytes
    line = ("train", DIGITS, LONG[kind], "--checkpoint state.h5 -o m.h5")
    with start(*line) as process:
        wait_until(Path("state.h5").exists)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 143 and os.listdir() == ["state.h5"]
    assert "Resuming" in run(*line).err
    assert os.listdir() == ["m.h5"] and Path("m.h5").read_bytes() == unbroken


def test_an_interrupt_writes_nothing():
    with start("train", DIGITS, "--init vq --epochs 1000000 -o m.h5") as process:
        while b"Converted" not in process.stderr.readline():
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130 and not os.listdir()


def interrupt(task, done, _):
    if task == "training" and done == 3:
        raise KeyboardInterrupt


def test_a_checkpoint_of_other_validation_rows_is_set_aside():
    header, *rows = read(IRIS)
    options = {"init": "vq", "k": 9, "valid": "valid.csv", "checkpoint": "state.h5"}
    write("valid.csv", [header, *rows[::3]])
    with pytest.raises(KeyboardInterrupt), progress.watching(interrupt):
        cbptool.train(IRIS, **options)
    write("valid.csv", [header, *rows[::2]])
    cbptool.train(IRIS, **options)
    assert Path("state.h5.old").exists()


def test_a_foreign_checkpoint_is_set_aside(iris_model):
    with pytest.raises(KeyboardInterrupt), progress.watching(interrupt):
        cbptool.train(IRIS, init="vq", k=9, seed=1, checkpoint="state.h5")
    assert "checkpoint" in refused("info -m state.h5", status=3)
    ran = run("train", IRIS, "--init vq -k 9 --checkpoint state.h5 -q")
    assert "set aside" in ran.err and ran.bytes == iris_model.read_bytes() and os.listdir() == ["state.h5.old"]
    Path("state.h5").write_text("damaged")
    assert "set aside" in run("train", IRIS, "--init vq --checkpoint state.h5 -q").err
    assert len(os.listdir()) == 2


@pytest.mark.parametrize("init", ["vq", "fsm"])
def test_a_deadline_ends_training_with_a_finished_model(init):
    cbptool.train(DIGITS, init=init, epochs=1)
    model = cbptool.train(DIGITS, init=init, epochs=10**7, max_seconds=2)
    assert model.report["epochs"] < 10**7 and cbptool.evaluate(DIGITS, model)["accuracy"] > 0.97


def test_a_bare_environment_with_nowhere_to_cache_works():
    write("data.csv", table([[1], [2], [8], [9]], ["é", "é", "ü", "ü"]))
    cbptool.calibrate("data.csv", cbptool.quantize("data.csv", k=2)).save("m.h5")
    bare = {"LANG": "C", "XDG_CACHE_HOME": "/proc/none", "TMPDIR": "/proc/none"}
    assert run("predict data.csv -m m.h5", env=bare).predictions == ["é", "é", "ü", "ü"]


def test_the_cache_survives_a_crowd_damage_and_edits_and_is_never_shared():
    shutil.copytree(ROOT / "cbptool", "cbptool")
    cbptool.calibrate(IRIS, cbptool.quantize(IRIS, k=5)).save("m.h5")
    expected = cbptool.load("m.h5").predict(iris()[0]).tolist()

    def compiled(_=None):
        line = [sys.executable, "-m", "cbptool", "predict", IRIS, "-m", "m.h5"]
        process = subprocess.run(line, capture_output=True, text=True, env=os.environ | {"CBPTOOL_CACHE": "cache"})
        assert process.stdout.split()[1:] == expected, process.stderr
        return "Compiling" in process.stderr

    with ThreadPoolExecutor(8) as jobs:
        assert any(list(jobs.map(compiled, range(8))))
    assert not compiled()
    for path in Path("cache").iterdir():
        path.write_bytes(path.read_bytes()[:-9] + b"truncated")
    assert compiled() and not compiled()
    Path("cache").chmod(0o777)
    assert compiled()
    Path("cache").chmod(0o700)
    with open("cbptool/kernels/simd/maths.py", "a") as helper:
        helper.write("# Edited.\n")
    assert compiled()


def test_a_run_with_numbas_optimiser_off_leaves_no_slow_kernels_for_others():
    probe = "import numpy; from cbptool.kernels.simd.product import gram; gram(numpy.ones((2, 2)))"

    def entries(**settings):
        subprocess.run([sys.executable, "-c", probe], env=os.environ | {"CBPTOOL_CACHE": "c"} | settings, check=True)
        return len(os.listdir("c"))

    assert [entries(NUMBA_OPT="0"), entries(), entries(NUMBA_NUM_THREADS="1")] == [1, 2, 2]
    assert "NUMBA_DISABLE_JIT" in refused("quantize", IRIS, status=1, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})


@pytest.mark.parametrize(("option", "environment"), [("--threads=1", {}), ("-q", {"OMP_NUM_THREADS": "1"})])
def test_one_budget_covers_kernels_blas_and_polars(option, environment):
    write("data.csv", table(*blobs(rows=30_000)))
    probe = (
        "import os, sys, threading, threadpoolctl; from cbptool.cli.main import main; leave = os._exit\n"
        "def report(status):\n"
        "    import polars; blas = [pool['num_threads'] for pool in threadpoolctl.threadpool_info()]\n"
        "    print(status, threading.active_count(), polars.thread_pool_size(), max(blas, default=1),"
        " flush=True); leave(0)\n"
        "os._exit = report; main()"
    )
    line = [sys.executable, "-c", probe, *["train", "data.csv", "--init", "vq", "--epochs", "1", option, "-o", "m.h5"]]
    assert subprocess.check_output(line, env=os.environ | {"OPENBLAS_NUM_THREADS": "4"} | environment).split() == [
        b"0",
        b"1",
        b"1",
        b"1",
    ]


GIB = 2**30
MACHINES = {
    "no limit": ("0::/a", {"a/cpu.max": "max 100000", "a/memory.max": "max"}, 64, None),
    "container": ("0::/", {"cpu.max": "150000 100000", "memory.max": GIB}, 2, GIB),
    "container with its host's path": (
        "3:cpu,cpuacct:/docker/7f\n2:memory:/docker/7f",
        {"cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000, "memory/memory.limit_in_bytes": GIB},
        1,
        GIB,
    ),
    "systemd": (
        "0::/jobs.slice/a:b.service",
        {
            "jobs.slice/cpu.max": "300000 100000",
            "jobs.slice/memory.max": GIB,
            "jobs.slice/a:b.service/cpu.max": "800000 100000",
            "jobs.slice/a:b.service/memory.max": GIB // 2,
            "other.slice/cpu.max": "100000 100000",
        },
        3,
        GIB // 2,
    ),
    "slurm": (
        "5:cpuset:/other\n4:memory:/slurm/job_1/step_0\n3:cpu,cpuacct:/slurm/job_1\n0::/",
        {
            "memory/slurm/job_1/memory.limit_in_bytes": GIB,
            "memory/slurm/job_1/step_0/memory.limit_in_bytes": 2**63 - 4096,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
            "cpu/slurm/job_1/cpu.cfs_quota_us": 400000,
            "cpu/slurm/job_1/cpu.cfs_period_us": 100000,
        },
        4,
        GIB,
    ),
}


@pytest.fixture
def machine(monkeypatch):
    """64 cores, with the control groups that the test writes into its folder."""
    monkeypatch.setattr(limits, "_CGROUPS", Path())
    monkeypatch.setattr(limits, "_MEMBERSHIP", Path("membership"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize("name", MACHINES)
def test_the_least_limit_of_nested_control_groups_holds(name, machine):
    membership, controls, cores, memory = MACHINES[name]
    physical = limits.memory.__wrapped__()
    for path, text in {"membership": membership, **controls}.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(f"{text}\n")
    assert (limits.cores(), limits.memory.__wrapped__()) == (cores, memory or physical)


@pytest.mark.parametrize(("share", "cores"), [("1", 1), ("4,2", 4), ("100", 64), ("0", 64), ("", 64), ("auto", 64)])
def test_a_share_of_a_pool_limits_the_threads(share, cores, machine, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    assert limits.cores() == cores


def test_many_jobs_with_many_threads_all_finish_alike():
    jobs = [
        start("train", DIGITS, f"--init vq -k 300 --batch-size 256 --epochs 20 --threads 8 -q -o {n}.h5")
        for n in range(4)
    ]
    assert [job.communicate(timeout=280)[1] for job in jobs] == [b""] * 4
    assert len({path.read_bytes() for path in Path().iterdir()}) == 1


def train_and_predict(_=None):
    data = cbptool.read_data("data.csv")
    return cbptool.train(data, init="vq", k=300, epochs=1, threads=2).predict(data).tolist()


def test_a_forked_worker_and_two_threads_at_once_work():
    write("data.csv", table(*blobs(rows=20_000, columns=10, spread=4)))
    expected = train_and_predict()
    with multiprocessing.get_context("fork").Pool(1) as workers:
        assert workers.apply_async(train_and_predict).get(200) == expected
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(train_and_predict, range(2))) == [expected] * 2


def test_a_missing_extra_is_one_line(iris_model):
    Path("hidden").mkdir()
    for module in ("onnx", "jinja2", "fastexcel", "distributed"):
        Path("hidden", f"{module}.py").write_text("raise ImportError")
    Path("plan.toml").write_text(f"data = '{IRIS}'")
    lines = {
        "onnx": f"export -o m.onnx -m {iris_model}",
        "report": f"report {IRIS} -m {iris_model}",
        "excel": f"quantize {IRIS} --format xlsx",
        "dask": "sweep plan.toml -o out --scheduler tcp://127.0.0.1:1",
    }
    for extra, line in lines.items():
        assert f'pip install ".[{extra}]"' in refused(line, status=1, env=os.environ | {"PYTHONPATH": "hidden"})


def test_the_cron_recipe_reports_drift_and_still_retrains():
    recipe = (ROOT / "docs" / "cron.md").read_text().partition("```sh\n")[2].partition("```")[0]
    Path("retrain.sh").write_text(recipe)
    x, y = blobs(rows=600)
    cbptool.train(write("data.csv", table(x, y)), init="vq", k=3).save("model.h5")
    write("today.csv", table(x + np.array([0, 50, 0]), y))
    before = Path("model.h5").read_bytes()
    assert "c1" in shell(f"sh retrain.sh {COMMAND.parent} .").out and Path("model.h5").read_bytes() != before
