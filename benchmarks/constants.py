"""What each chosen constant is worth: the loss on held-out parts of the training files when it is halved or doubled."""

import re
from contextlib import contextmanager
from types import ModuleType

import numpy as np
from common import arguments, publish

import cbptool
from cbptool.features import constants as of_features
from cbptool.learning import constants as of_training

MODULES = (of_training, of_features)
FSM = ("NODES", "FSM_EPOCHS", "MOVING_RATE", "WIDENING_RATE")
SHARES = ("CHECKED_SHARE",)  # These stay below 1.
FLOOR = 0.02  # Added to a log loss, so that a set which is nearly all right does not decide the mean.
read = set()


class Watched(ModuleType):
    """Notes which constants a run reads, so that a table is only trained again for those."""

    def __getattribute__(self, name):
        read.add((super().__getattribute__("__name__"), name))
        return super().__getattribute__(name)


def splits(folder, pattern, rows):
    """Two thirds of each training file, or so many rows, and the rest. No test file is opened."""
    for path in sorted(folder.glob("**/*-train.csv*")):
        if re.search(pattern, path.name):
            task = "number" if path.parent.name == "numbers" else "classes"
            data = cbptool.read_data(path, task=task, label="target" if "tables" in path.parts else None)
            order, size = np.random.default_rng(0).permutation(len(data)), min(rows, 2 * len(data) // 3)
            yield data.take(np.sort(order[:size])), data.take(np.sort(order[size : size + 5000]))


def loss(split, init, seed=0):
    """The logarithm of the log loss or the RMSE, and the constants that training read."""
    read.clear()
    model = cbptool.train(split[0], init=init, seed=seed)
    result = cbptool.evaluate(split[1], model)
    return np.log(result["rmse"] if "rmse" in result else result["log_loss"] + FLOOR), set(read)


def scaled(name, value, factor):
    if isinstance(value, tuple):
        return tuple(scaled(name, part, factor) for part in value)
    if name in SHARES:
        return value ** (1 / factor)
    return max(1, round(value * factor)) if isinstance(value, int) else value * factor


@contextmanager
def changed(module, name, factor):
    usual = getattr(module, name)
    setattr(module, name, scaled(name, usual, factor))
    yield
    setattr(module, name, usual)


def worth(module, name, runs):
    """A row of the table. `runs` has each split with its start, its usual loss, another seed's, and what it read."""
    runs = [run for run in runs if (module.__name__, name) in run[4] and (run[1] == "fsm") == (name in FSM)]
    if not runs:
        return name, getattr(module, name), 0, "", "", ""
    changes = []
    for factor in (0.5, 2):
        with changed(module, name, factor):
            changes.append(np.mean([loss(split, init)[0] - usual for split, init, usual, _, _ in runs]))
    noise = np.linalg.norm([other - usual for _, _, usual, other, _ in runs]) / len(runs)
    return name, getattr(module, name), len(runs), *(f"{change:+.1%}" for change in changes), f"{noise:.1%}"


def main():
    given = arguments(
        __doc__,
        tables={"default": "", "help": "only the files whose names match this pattern"},
        only={"default": "", "help": "only the constants whose names match this pattern"},
        rows={"type": int, "default": 5000, "help": "the most rows to train on"},
    )
    for module in MODULES:
        module.__class__ = Watched
    runs = []
    for split in splits(given.data, given.tables, given.rows):
        for init in ("vq",) if split[0].options.task == "number" else ("vq", "fsm"):
            usual, names = loss(split, init)
            runs.append((split, init, usual, loss(split, init, seed=1)[0], names))
    rows = []
    for module in MODULES:
        for name in [name for name in vars(module) if name.isupper() and re.search(given.only, name)]:
            rows.append(worth(module, name, runs))
            print(*rows[-1], sep="\t", flush=True)
    publish("constants", ["Constant", "Value", "Tables", "Halved", "Doubled", "Another seed"], rows)


if __name__ == "__main__":
    main()
