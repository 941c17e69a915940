"""A model's figures, laid out for people."""

from cbptool.cli.tables import Result, View, lines, table
from cbptool.errors import count
from cbptool.present import wording
from cbptool.present.wording import percent

_CLASSES, _MATRIX = 20, 12


def _confusion(result: Result) -> View:
    """The whole matrix if it fits, else the commonest mistakes."""
    classes, confusion = result["classes"], result["confusion"]
    digits = max(len(f"{number:,}") for row in confusion for number in row)
    names = [name if len(name) <= 20 else name[:19] + "…" for name in classes]
    room = 80 - max(12, *map(len, names))
    if len(classes) <= _MATRIX and sum(max(digits, len(name)) + 2 for name in names) <= room:
        yield table(
            ["true \\ said", *names],
            ([name, *(n or "." for n in row)] for name, row in zip(names, confusion, strict=True)),
        )
    elif mistakes := wording.commonest_mistakes(result, 10):
        yield table(["Commonest mistakes", "taken for", "rows"], mistakes, "ll")


def _per_class(figures: Result) -> View:
    names = list(figures)
    if len(names) > _CLASSES:
        names = sorted(names, key=lambda name: 2 if figures[name]["recall"] is None else figures[name]["recall"])[
            :_CLASSES
        ]
    title = "Class" if len(names) == len(figures) else f"Weakest of {len(figures):,} classes"
    rows = (
        (name, figures[name]["rows"], percent(figures[name]["recall"]), percent(figures[name]["precision"]))
        for name in names
    )
    yield table([title, "rows", "recall", "precision"], rows)


def evaluation(result: Result) -> View:
    summary = [("Rows", f"{result['rows']:,}")]
    if "accuracy" in result:
        low, high = result["accuracy_interval"]
        summary += [
            ("Accuracy", f"{result['accuracy']:.2%}  (95% interval {low:.2%} to {high:.2%})"),
            ("Errors", f"{result['errors']:,}  ({1 - result['accuracy']:.2%})"),
            ("Balanced accuracy", f"{result['balanced_accuracy']:.2%}"),
            ("Log loss", f"{result['log_loss']:.4f}"),
        ]
    yield table(
        ["", ""], summary + [("Distortion", f"{result[key]:.5g}") for key in result.keys() & {"distortion"}], "ll"
    )
    if "accuracy" in result:
        yield from _per_class(result["per_class"])
        yield from _confusion(result)
        steps = result["rejection"][1:]
        rows = ([key, *(percent(step[key]) for step in steps)] for key in ("rejected", "accuracy"))
        yield table(["With --reject", *(f"{step['threshold']:g}" for step in steps)], rows)


def cross_validation(result: Result) -> View:
    yield table(
        ["", ""],
        [
            ("Accuracy", f"{result['accuracy']:.2%}  (deviation {result['accuracy_std']:.2%} between folds)"),
            ("Balanced accuracy", f"{result['balanced_accuracy']:.2%}"),
            ("Log loss", f"{result['log_loss']:.4f}"),
            ("Folds", ", ".join(percent(accuracy) for accuracy in result["fold_accuracy"])),
        ],
        "ll",
    )
    yield from _per_class(result["per_class"])


def comparison(result: Result) -> View:
    counts = result["counts"]
    rows = zip(result["models"], result["accuracy"], (counts["only_first"], counts["only_second"]), strict=True)
    yield table(
        ["Model", "accuracy", "alone right"], ((name, f"{accuracy:.2%}", alone) for name, accuracy, alone in rows)
    )
    verdict = "unlikely to be chance" if result["p_value"] < 0.05 else "well within chance"
    yield lines(
        f"Of {count(result['rows'], 'row')},"
        f" both are right on {counts['both']:,} and neither on {counts['neither']:,}.",
        f"McNemar's exact test: p = {result['p_value']:.3g}; the difference is {verdict}.",
    )
