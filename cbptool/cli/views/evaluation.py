"""A model's figures, laid out for people."""

from cbptool.cli.tables import Result, View, lines, shortened, table
from cbptool.errors import count, quote
from cbptool.present import wording
from cbptool.present.wording import percent

_CLASSES, _MATRIX = 20, 12


def _confusion(result: Result) -> View:
    """The whole matrix if it fits, else the commonest mistakes."""
    classes, confusion = result["classes"], result["confusion"]
    digits = max(len(f"{number:,}") for row in confusion for number in row)
    names = [shortened(name, 20) for name in classes]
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
        names.sort(key=lambda name: (figures[name]["recall"] is None, figures[name]["recall"] or 0))
        names = names[:_CLASSES]
    title = "Class" if len(names) == len(figures) else f"Weakest of {len(figures):,} classes"
    rows = (
        (name, figures[name]["rows"], percent(figures[name]["recall"]), percent(figures[name]["precision"]))
        for name in names
    )
    yield table([title, "rows", "recall", "precision"], rows)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _class_figures(result: Result) -> list[tuple[str, str]]:
    """Each beside what a model that knows nothing would score."""
    baseline, positive = result["baseline"], result["positive"]
    figures = [
        ("Baseline", f"{baseline['accuracy']:.2%}  by always answering {quote(baseline['class'], 30)}"),
        ("Balanced accuracy", f"{result['balanced_accuracy']:.2%}"),
        ("Log loss", f"{result['log_loss']:.4f}  (baseline {baseline['log_loss']:.4f})"),
    ]
    if result["auc"] is not None:
        if positive is None:
            about = "mean over the classes"
        else:
            share = result["per_class"][positive]["rows"] / sum(map(sum, result["confusion"]))
            about = f"of {quote(positive, 30)}; baseline {share:.4f}"
        figures += [
            ("AUC", f"{result['auc']:.4f}  (baseline 0.5)"),
            ("Average precision", f"{result['average_precision']:.4f}  ({about})"),
        ]
    return [*figures, ("Calibration error", f"{result['calibration_error']:.4f}")]


def _number_figures(result: Result, spread: str = "") -> list[tuple[str, str]]:
    return [
        ("RMSE", wording.value(result["rmse"]) + spread),
        ("Baseline", f"{wording.value(result['baseline']['rmse'])}  by always answering the training mean"),
        ("MAE", wording.value(result["mae"])),
        ("R²", _figure(result["r2"])),
    ]


def evaluation(result: Result) -> View:
    if "segments" in result:
        from cbptool.cli.views.segments import segments

        yield from segments(result)
        return
    summary = [("Rows", f"{result['rows']:,}")]
    if "accuracy" in result:
        low, high = result["accuracy_interval"]
        summary += [
            ("Errors", f"{result['errors']:,}  ({1 - result['accuracy']:.2%})"),
            ("Accuracy", f"{result['accuracy']:.2%}  (95% interval {low:.2%} to {high:.2%})"),
            *_class_figures(result),
        ]
    if result.get("threshold") is not None:
        summary.append(("Threshold", f"{result['threshold']:.4g}  for {quote(result['positive'], 30)}"))
    if "rmse" in result:
        summary += _number_figures(result)
    if "distortion" in result:
        summary.append(("Distortion", f"{result['distortion']:.5g}"))
    yield table(["", ""], summary, "ll")
    if "accuracy" in result:
        yield from _per_class(result["per_class"])
        yield from _confusion(result)
        steps = result["rejection"][1:]
        rows = ([key, *(percent(step[key]) for step in steps)] for key in ("rejected", "accuracy"))
        yield table(["With --reject", *(f"{step['threshold']:g}" for step in steps)], rows)


def cross_validation(result: Result) -> View:
    if "rmse" in result:
        summary = _number_figures(result, f"  (deviation {wording.value(result['rmse_std'])} between folds)")
        yield table(["", ""], [*summary, ("Folds", ", ".join(map(wording.value, result["fold_rmse"])))], "ll")
        return
    accuracy = f"{result['accuracy']:.2%}  (deviation {result['accuracy_std']:.2%} between folds)"
    folds = ", ".join(map(percent, result["fold_accuracy"]))
    yield table(["", ""], [("Accuracy", accuracy), *_class_figures(result), ("Folds", folds)], "ll")
    yield from _per_class(result["per_class"])


def _verdict(measure: str, test: str, p_value: float) -> str:
    verdict = "unlikely to be chance" if p_value < 0.05 else "within chance"
    return f"{measure}, by {test}: p = {p_value:.3g}; {verdict}."


def comparison(result: Result) -> View:
    if "rmse" in result:
        columns = [*(map(wording.value, result[key]) for key in ("rmse", "mae")), map(_figure, result["r2"])]
        yield table(["Model", "RMSE", "MAE", "R²"], zip(result["models"], *columns, strict=True))
        yield lines(_verdict(f"Squared error on {count(result['rows'], 'row')}", "a paired test", result["p_value"]))
        return
    counts = result["counts"]
    accuracies, alone = (f"{value:.2%}" for value in result["accuracy"]), (counts["only_first"], counts["only_second"])
    figures = (map(_figure, result[key]) for key in ("log_loss", "auc"))
    yield table(
        ["Model", "accuracy", "alone right", "log loss", "AUC"],
        zip(result["models"], accuracies, alone, *figures, strict=True),
    )
    tests = [
        ("Accuracy", "McNemar's exact test", result["p_value"]),
        ("Log loss", "a paired test", result["log_loss_p_value"]),
        ("AUC", "DeLong's test", result["auc_p_value"]),
    ]
    yield lines(
        f"Of {count(result['rows'], 'row')},"
        f" both are right on {counts['both']:,} and neither on {counts['neither']:,}.",
        *(_verdict(*test) for test in tests if test[2] is not None),
    )
