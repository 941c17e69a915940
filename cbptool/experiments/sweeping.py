"""A sweep's folder: running the trials that it lacks, and keeping the best model."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cbptool import __version__
from cbptool.errors import CbptoolError, DataError, UsageError, count
from cbptool.experiments import plans, ranking
from cbptool.experiments.plans import Trial
from cbptool.experiments.ranking import Record
from cbptool.kernels.simd import pool
from cbptool.options.using import SweepOptions
from cbptool.progress import advance, hushed, note, warn
from cbptool.system import files
from cbptool.system.files import PathLike


class _Loads:
    """Files are read once in a sweep, so that the best model learns from the very rows that it was scored on."""

    def __init__(self) -> None:
        self._loaded: dict[str, Any] = {}

    def of(self, trial: Trial) -> Any:
        from cbptool.experiments import trials

        if trial.inputs not in self._loaded:
            self._loaded[trial.inputs] = trials.load(trial)
        return self._loaded[trial.inputs]


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when the process ends, however it ends."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; name a folder for the results")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CbptoolError(
                f"another sweep is already running in {folder}; wait for it, or name another folder"
            ) from None
        yield


def _finished(path: Path, trials: list[Trial]) -> dict[str, Record]:
    """The results so far. A line that a kill cut off goes, and so does a failure that is to be tried again."""
    content = path.read_bytes() if path.exists() else b""
    wanted, kept = {trial.identity for trial in trials}, dict[str, Record]()
    lines = content.split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            record = json.loads(line)
            if record["status"] == "ok" or record["trial"] not in wanted:
                kept[record["trial"]] = record
        except (ValueError, KeyError, TypeError):
            if line.strip() and number < len(lines):
                raise DataError(
                    f"{path}, line {number} is not a trial's result; remove it, or name another folder"
                ) from None
    if (tidy := "".join(json.dumps(record) + "\n" for record in kept.values()).encode()) != content:
        files.write(path, tidy)
    return kept


def _outcomes(todo: list[Trial], loads: _Loads, options: SweepOptions) -> Iterator[tuple[Trial, Record]]:
    from cbptool.experiments import executors, trials

    jobs = min(options.jobs or pool.threads(), len(todo))
    threads = options.threads or 1 if options.scheduler else max(1, pool.threads() // jobs)
    by_files: dict[str, list[Trial]] = {}
    for trial in todo:
        by_files.setdefault(trial.inputs, []).append(trial)
    with executors.cluster(options.scheduler) if options.scheduler else executors.local(jobs) as executor:
        tasks: dict[Any, Trial] = {}
        for group in by_files.values():
            try:
                loaded = executor.share(loads.of(group[0]))
            except (DataError, UsageError) as error:
                yield from [(trial, trials.failure(error)) for trial in group]
                continue
            tasks |= {
                executor.submit(trials.run, loaded, trial.training, threads, __version__): trial for trial in group
            }
        for task in executor.completed(list(tasks)):
            yield (tasks[task], trials.failure(error_) if (error_ := task.exception()) else task.result())


def _run(todo: list[Trial], loads: _Loads, path: Path, options: SweepOptions) -> Iterator[Record]:
    with path.open("a") as results:
        for done, (trial, outcome) in enumerate(_outcomes(todo, loads, options), 1):
            record = {
                "data": trial.data,
                "fingerprint": trial.digests["data"],
                "options": trial.options,
                **outcome,
                "trial": trial.identity,
            }
            results.write(json.dumps(record) + "\n")
            results.flush()
            os.fsync(results.fileno())
            if outcome["status"] != "ok":
                warn(f"The trial {trial.data} {json.dumps(trial.options)} failed: {outcome['error']}")
            advance("trials", done, len(todo))
            yield record


def _write_best(trial: Trial, loads: _Loads, folder: Path) -> None:
    """Trained on all rows, unless the file there is that very model."""
    model, stamp = folder / "best.h5", folder / ".best"

    def stamped() -> bytes:
        return f"{trial.identity} {hashlib.sha256(model.read_bytes()).hexdigest()}\n".encode()

    if not (model.exists() and stamp.exists() and stamp.read_bytes() == stamped()):
        from cbptool.experiments import trials
        from cbptool.stages.profiling import profiled

        loaded = loads.of(trial)
        with hushed():
            profiled(trials.refit(loaded, trial.training), loaded["data"]).save(model)
        files.write(stamp, stamped())


def sweep(plan: PathLike, output: PathLike, options: SweepOptions) -> Record:
    (trials, rank_by), folder = plans.read(plan), Path(output)
    if options.dry_run:
        return {"trials": [{"data": trial.data, "options": trial.options, "trial": trial.identity} for trial in trials]}
    with _locked(folder):
        for name in ("results.jsonl", "summary.csv", "best.h5"):
            files.check_output(folder / name, {plan, *(path for trial in trials for path in trial.files.values())})
        results, loads = _finished(folder / "results.jsonl", trials), _Loads()
        todo = [trial for trial in trials if trial.identity not in results]
        note(f"{count(len(trials), 'trial')}, of which {len(trials) - len(todo):,} are done already.")
        for record in _run(todo, loads, folder / "results.jsonl", options) if todo else ():
            ranking.check_measure(rank_by, record)
            results[record["trial"]] = record
        rank_by, ranked = ranking.rank(trials, results, rank_by)
        files.write(folder / "summary.csv", ranking.summary(ranked, rank_by).encode())
        if ranked:
            _write_best(next(trial for trial in trials if trial.identity == ranked[0]["trial"]), loads, folder)
    failed = sum(results[trial.identity]["status"] != "ok" for trial in trials)
    return {"trials": len(trials), "ran": len(todo), "failed": failed, "rank_by": rank_by, "ranking": ranked}
