"""Comparing new rows with the profile of those that a model was trained on."""

from collections.abc import Iterable, Sequence

import numpy as np

from cbptool.arrays import Array
from cbptool.drift import changes, words
from cbptool.drift.ordered import magnitudes
from cbptool.drift.profile import Profile
from cbptool.drift.sample import Sample
from cbptool.errors import DataError, GateError, ModelError, count, listing, quote
from cbptool.features.values import UNSEEN, Values, values_of
from cbptool.learning.target import Number
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.progress import warn
from cbptool.stages.profiling import output_rows, output_shares, outputs_of
from cbptool.stages.using.outliers import strangeness
from cbptool.tables.dataset import Dataset

_CELLS, _LEAST_ROWS, _MOST_ROWS = 1 << 21, 2000, 32_768  # Of the sample. More rows would not move a verdict.
_USUAL_UNFAMILIAR = 0.1  # New rows from the training source stay below this, apart from their new categories.
_OUTPUT_EFFECT = 0.2  # Twice a column's, since a model is surer of its training rows than of any others.
_WATCHED_ROWS, _WARNING_ROWS = 512, 30  # The size of the sample of `Watch`, and the rows that it needs to warn.


class ValueSample:
    """A bounded sample of a stream's true values."""

    def __init__(self, model: Model, size: int) -> None:
        self.model, self.sample = model, Sample(size, self._measure)

    def _measure(self, block: Dataset) -> Sequence[Array]:
        self._last = values_of(self.model.preprocessing.encoding, block.table, block.options.missing)
        return self._last.numbers, self._last.codes, *self.more(block, self._last)

    def more(self, block: Dataset, values: Values) -> Sequence[Array]:
        """What else is wanted of each row of the sample."""
        return ()

    def add(self, block: Dataset) -> None:
        self.sample.add(block)

    def add_all(self, blocks: Iterable[Dataset]) -> None:
        source = "the data"
        for block in blocks:
            source = block.table.source
            self.add(block)
        if not self.sample.rows:
            raise DataError(f"{source} has no rows of data")

    def gathered(self) -> tuple[Values, Sequence[Array]]:
        numbers, codes, *more = self.sample.arrays()
        return self._last._replace(numbers=numbers, codes=codes), more


def sample_rows(columns: int) -> int:
    return min(max(_CELLS // columns, _LEAST_ROWS), _MOST_ROWS)


class Watch(ValueSample):
    """Sees the blocks that a model answers, and at the end warns of a column that is plainly broken."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, _WATCHED_ROWS)

    def add(self, block: Dataset) -> None:
        if self.model.profile:
            super().add(block)

    def report(self) -> None:
        if self.model.profile is None or self.sample.rows < _WARNING_ROWS:
            return
        values = self.gathered()[0]
        if faults := changes.plain_faults(self.model.profile, values, magnitudes(values.numbers)):
            rest = f"; and {len(faults) - 3:,} more" * (len(faults) > 3)
            warn(f"Column {'; column '.join(faults[:3])}{rest}. cbptool check compares all columns with training.")


class _Checked(ValueSample):
    def __init__(self, model: Model) -> None:
        super().__init__(model, sample_rows(len(model.schema.inputs) + len(model.classes)))
        self.new: dict[str, list[str]] = {}  # A few of each column's new categories.

    def more(self, block: Dataset, values: Values) -> Sequence[Array]:
        unseen, places = values.codes == UNSEEN, self.model.schema.locate(block.table)
        for place in np.flatnonzero(unseen.any(0)).tolist():
            if (name := values.categorical[place]) in places:
                counts = block.table.text(places[name]).take(unseen[:, place]).counts()
                commonest = sorted(counts, key=lambda level: -counts[level])
                self.new[name] = list(dict.fromkeys([*self.new.get(name, ()), *commonest]))[:4]
        outputs = self.model.flow(block)[0].map(lambda _, x: outputs_of(self.model, x))
        return np.concatenate(outputs), strangeness(self.model, block).unfamiliar


def _predictions(model: Model, profile: Profile, outputs: Array, judge: changes.Judge) -> Document:
    now = output_shares(model, outputs, profile.output_knots)
    if now.shape != profile.outputs.shape:
        raise ModelError("the model's profile is for other predictions; train it again")
    change = judge._replace(rows_then=output_rows(profile)).change(profile.outputs, now, _OUTPUT_EFFECT)
    shares = words.then_and_now(change.then, change.now)
    if not model.calibrated:
        note = f"prototype {change.place} is nearest to {shares}"
    elif isinstance(model.target, Number):
        note = changes.number_note(change, profile.output_knots, float(np.median(outputs)), not np.ptp(outputs))
    else:
        if len(now) == 2:  # The two changes are one, and the rarer class tells it best.
            rarer = int(profile.outputs.argmin())
            change, shares = change._replace(place=rarer), words.then_and_now(profile.outputs[rarer], now[rarer])
        note = f"{quote(model.classes[change.place])} is expected for {shares}"
    return changes.finding((change, note))


def check(blocks: Iterable[Dataset], model: Model) -> Document:
    if (profile := model.profile) is None:
        raise ModelError("this model has no profile of its training columns, as version 1 made none; retrain it")
    checked = _Checked(model)
    checked.add_all(blocks)
    values, (outputs, unfamiliar) = checked.gathered()
    judge = changes.judge_for(profile, values)
    columns = changes.by_column(profile, values, judge, model.preprocessing.encoding.levels, checked.new)
    predictions = _predictions(model, profile, outputs, judge)
    strange = judge.rise(_USUAL_UNFAMILIAR + float(profile.novelty.sum()), float(unfamiliar.mean()))
    return {
        "rows": checked.sample.rows,
        "drifted": strange.drifted or any(found["drifted"] for found in (*columns, predictions)),
        "unfamiliar": float(unfamiliar.mean()),
        "unfamiliar_drifted": strange.drifted,
        "predictions": predictions,
        "columns": columns,
    }


def check_gate(result: Document) -> None:
    if names := [column["name"] for column in result["columns"] if column["drifted"]]:
        raise GateError(f"drift in {count(len(names), 'column')}: {listing(names)}")
    if result["unfamiliar_drifted"]:
        raise GateError(f"drift: {words.share(result['unfamiliar'])} of the rows are unfamiliar")
    if result["drifted"]:
        raise GateError(f"drift in the predictions: {result['predictions']['note']}")
