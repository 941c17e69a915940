"""Is the model better than guessing?"""

from typing import Any, NamedTuple

from cbptool.errors import quote
from cbptool.present.report.subject import Section, Subject
from cbptool.present.wording import percent, value

_CLEAR_GAIN = 0.02  # A model whose loss is less than this share below that of guessing is hardly better.


class Card(NamedTuple):
    name: str
    figure: str
    beside: str


def _answer(own: float, guessed: float, measure: str) -> str:
    if not guessed or own >= guessed:
        return f"No. Its {measure} is no lower than that of guessing."
    gain = 1 - own / guessed
    return f"{'Yes' if gain >= _CLEAR_GAIN else 'Hardly'}. Its {measure} is {gain:.0%} below that of guessing."


def _of_number(result: dict[str, Any]) -> Section:
    guessed = result["baseline"]["rmse"]
    cards = [
        Card("RMSE", value(result["rmse"]), f"guessing: {value(guessed)}"),
        Card("Mean absolute error", value(result["mae"]), "the size of an average miss"),
        Card("R²", "-" if result["r2"] is None else f"{result['r2']:.3f}", "the share of variance explained"),
    ]
    note = "Guessing means always giving the mean of the training rows."
    return {"answer": _answer(result["rmse"], guessed, "error"), "note": note, "cards": cards}


def _ranking(result: dict[str, Any]) -> list[Card]:
    if result["auc"] is None:
        return []
    positive, beside = result["positive"], "the mean over the classes"
    if positive is not None:
        beside = f"of {quote(positive, 30)}; guessing: {result['per_class'][positive]['rows'] / result['rows']:.3f}"
    return [
        Card("AUC", f"{result['auc']:.3f}", "guessing: 0.5"),
        Card("Average precision", f"{result['average_precision']:.3f}", beside),
    ]


def _of_classes(result: dict[str, Any]) -> Section:
    baseline, (low, high) = result["baseline"], result["accuracy_interval"]
    answer = _answer(result["log_loss"], baseline["log_loss"], "log loss")
    if low > baseline["accuracy"] and not answer.startswith("Yes"):
        answer = "Its answers are right more often, but its probabilities are little better, or worse."
    cards = [
        Card("Accuracy", f"{result['accuracy']:.2%}", f"guessing: {baseline['accuracy']:.2%}"),
        Card("Log loss", f"{result['log_loss']:.3f}", f"guessing: {baseline['log_loss']:.3f}"),
        *_ranking(result),
        Card("Balanced accuracy", f"{result['balanced_accuracy']:.2%}", "the mean recall of the classes"),
        Card("Calibration error", f"{result['calibration_error']:.3f}", "how far off its probabilities are"),
    ]
    note = (
        f"Guessing means always answering {quote(baseline['class'], 60)}, with the training rows' shares as the"
        f" probabilities. The model gets {result['errors']:,} of {result['rows']:,} rows wrong; the 95% interval of"
        f" its accuracy is {percent(low)} to {percent(high)}."
    )
    return {"answer": answer, "note": note, "cards": cards}


def section(subject: Subject) -> Section:
    return _of_number(subject.result) if subject.label else _of_classes(subject.result)
