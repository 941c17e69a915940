"""A sweep's folder: running the trials that it lacks, and ranking them."""

import fcntl
import hashlib
import json
import os
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cbptool import __version__
from cbptool.errors import CbptoolError, DataError, UsageError, count
from cbptool.experiments import plans
from cbptool.experiments.plans import Trial
from cbptool.kernels.simd import pool
from cbptool.options.using import SweepOptions
from cbptool.progress import advance, hushed, note, warn
from cbptool.system import files
from cbptool.system.files import PathLike
from cbptool.tables import cells

Record = dict[str, Any]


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


def _outcomes(todo: list[Trial], options: SweepOptions) -> Iterator[tuple[Trial, Record]]:
    from cbptool.experiments import executors, trials

    jobs = min(options.jobs or pool.threads(), len(todo))
    threads = options.threads or 1 if options.scheduler else max(1, pool.threads() // jobs)
    by_files: dict[str, list[Trial]] = {}
    for trial in todo:
        by_files.setdefault(json.dumps([trial.digests, trial.reading.recorded()]), []).append(trial)
    with executors.cluster(options.scheduler) if options.scheduler else executors.local(jobs) as executor:
        tasks: dict[Any, Trial] = {}
        for group in by_files.values():
            try:
                loaded = executor.share(trials.load(group[0]))
            except (DataError, UsageError) as error:
                yield from [(trial, trials.failure(error)) for trial in group]
                continue
            tasks |= {
                executor.submit(trials.run, loaded, trial.training, threads, __version__): trial for trial in group
            }
        for task in executor.completed(list(tasks)):
            yield (tasks[task], trials.failure(error_) if (error_ := task.exception()) else task.result())


def _run(todo: list[Trial], path: Path, options: SweepOptions) -> Iterator[Record]:
    with path.open("a") as results:
        for done, (trial, outcome) in enumerate(_outcomes(todo, options), 1):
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


def _ranking(trials: list[Trial], results: dict[str, Record]) -> list[Record]:
    settings: dict[str, list[Trial]] = {}
    for trial in trials:
        if results[trial.identity]["status"] == "ok":
            settings.setdefault(trial.setting, []).append(trial)
    ranking = []
    for seeds in settings.values():
        accuracies = [results[trial.identity]["accuracy"] for trial in seeds]
        best = seeds[accuracies.index(max(accuracies))]
        spread = statistics.stdev(accuracies) if len(seeds) > 1 else 0.0
        figures = {"accuracy": statistics.fmean(accuracies), "accuracy_std": spread, "seeds": len(seeds)}
        ranking.append(figures | {"data": best.data, "varied": best.varied, "trial": best.identity})
    return sorted(ranking, key=lambda entry: -entry["accuracy"])


def _write_summary(ranking: list[Record], path: Path) -> None:
    figures = ("accuracy", "accuracy_std", "seeds", "data")
    rows = [["rank", *figures, *(ranking[0]["varied"] if ranking else ())]]
    rows += [
        [place, *(entry[key] for key in figures), *entry["varied"].values()] for place, entry in enumerate(ranking, 1)
    ]
    files.write(path, "".join(",".join(cells.quoted(str(cell)) for cell in row) + "\n" for row in rows).encode())


def _write_best(trial: Trial, folder: Path) -> None:
    """Trained on all rows, unless the file there is that very model."""
    model, stamp = folder / "best.h5", folder / ".best"

    def stamped() -> bytes:
        return f"{trial.identity} {hashlib.sha256(model.read_bytes()).hexdigest()}\n".encode()

    if not (model.exists() and stamp.exists() and stamp.read_bytes() == stamped()):
        from cbptool.experiments import trials

        with hushed():
            trials.refit(trials.load(trial), trial.training).save(model)
        files.write(stamp, stamped())


def sweep(plan: PathLike, output: PathLike, options: SweepOptions) -> Record:
    trials, folder = plans.read(plan), Path(output)
    if options.dry_run:
        return {"trials": [{"data": trial.data, "options": trial.options, "trial": trial.identity} for trial in trials]}
    with _locked(folder):
        results = _finished(folder / "results.jsonl", trials)
        todo = [trial for trial in trials if trial.identity not in results]
        note(f"{count(len(trials), 'trial')}, of which {len(trials) - len(todo):,} are done already.")
        if todo:
            results |= {record["trial"]: record for record in _run(todo, folder / "results.jsonl", options)}
        ranking = _ranking(trials, results)
        _write_summary(ranking, folder / "summary.csv")
        if ranking:
            _write_best(next(trial for trial in trials if trial.identity == ranking[0]["trial"]), folder)
    failed = sum(results[trial.identity]["status"] != "ok" for trial in trials)
    return {"trials": len(trials), "ran": len(todo), "failed": failed, "ranking": ranking}
