"""Each command's result, laid out for people at 80 columns."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from cbptool.cli.tables import line, table
from cbptool.errors import count
from cbptool.present import wording
from cbptool.present.rules import sentence
from cbptool.present.wording import percent

Result = dict[str, Any]
View = Iterator[Any]

_CLASSES, _COLUMNS, _MATRIX = 20, 40, 12


def _lines(*texts: str) -> Text:
    return Text("\n").join(line(text) for text in texts)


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


def description(info: Result) -> View:
    classes = info["classes"]
    yield table(
        ["", ""],
        [
            ("Model", wording.headline(info)),
            (
                "Classes",
                ", ".join(classes[:_CLASSES]) + (f", … ({len(classes):,} in all)" if len(classes) > _CLASSES else "")
                or "none yet",
            ),
            (
                "Features",
                f"{info['features']:,}, from {count(len(info['columns']), 'column')} by"
                f" {', '.join(info['preprocessing'])}",
            ),
            ("Format", f"version {info['format_version']}"),
        ],
        "ll",
    )
    yield _roles(info)
    yield _lines(
        *(text for stage in info["stages"] for text in (wording.command_line(stage), "  " + wording.outcome(stage)))
    )


def _roles(info: Result) -> Any:
    roles, relevance = info["roles"], info["relevance"] or {}
    if len(roles) > _COLUMNS:  # Those left out matter most, and then those that decide most.
        roles = sorted(roles, key=lambda c: (c["role"] in ("numeric", "categorical"), -relevance.get(c["name"], 0)))[
            : _COLUMNS // 2
        ]
    title = "Column" if len(roles) == len(info["roles"]) else f"Column ({len(roles)} of {len(info['roles']):,})"
    rows = (
        (c["name"], c["role"], c["reason"], percent(relevance[c["name"]]) if c["name"] in relevance else "")
        for c in roles
    )
    return table([title, "role", "reason", "relevance" if relevance else ""], rows, "lll")


def explanation(result: Result) -> View:
    row = f"Row {result['row']}" + (f" ({result['id']})" if result["id"] is not None else "")
    truth = f" Its label is {result['label']}." if result["label"] else ""
    yield line(f"{row} is {result['prediction']}, with probability {result['probability']:.1%}.{truth}", "bold")
    units = result["units"]
    parts = [(f"unit {u['unit']}", u["class"], f"{u['contribution']:+.4g}", percent(u["share"])) for u in units]
    rest = [
        (name, "", f"{result[key]:+.4g}", percent(result[key] / result["score"] if result["score"] else None))
        for name, key in (("other units", "other_units"), ("bias", "bias"))
        if result[key]
    ]
    yield table(
        ["Part of the score", "class", "adds", "share"],
        [*parts, *rest, ("score", "", f"{result['score']:+.4g}", "")],
        "ll",
    )
    yield from _centres(result)


def _centres(result: Result) -> View:
    """The row beside the units that decide it, and its nearest rival."""
    rival, shown = result["rival"], result["units"][:3]
    if result["values"] is None:
        like = [(f"unit {u['unit']}", u["class"], u["nearest_row"]) for u in [*shown, *filter(None, [rival])]]
        yield table(["Unit", "class", "most like row"], like, "ll")
        return
    names = [difference["column"] for difference in result["differences"]] or list(result["values"])[:8]
    centres = [result["values"], *(u["centre"] for u in [*shown, *filter(None, [rival])])]
    headers = [
        "Column",
        "this row",
        *(f"unit {u['unit']}" for u in shown),
        *([f"rival {rival['unit']}"] if rival else []),
    ]
    yield table(headers, ([name, *(wording.value(centre[name]) for centre in centres)] for name in names))
    if rival:
        yield line(
            f"The nearest rival is of class {rival['class']}. Columns are in the order of how far the row is from it."
        )


def rules(result: Result) -> View:
    texts = [
        f"{sentence(rule)}  # covers {rule['coverage']:.1%}, precision {percent(rule['precision'])}"
        for rule in result["rules"]
    ]
    yield _lines(*texts)
    yield _lines(
        f"# Accuracy {result['accuracy']:.2%} on {count(result['rows'], 'training row')}.",
        "# The first rule that holds decides. A gap is neither above nor below a number.",
    )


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
    yield _lines(
        f"Of {count(result['rows'], 'row')},"
        f" both are right on {counts['both']:,} and neither on {counts['neither']:,}.",
        f"McNemar's exact test: p = {result['p_value']:.3g}; the difference is {verdict}.",
    )


def trials(result: Result) -> View:
    yield _lines(*(f"{trial['data']} {wording.flags(trial['options'])}" for trial in result["trials"]))


def ranking(result: Result) -> View:
    rows = (
        (
            place,
            f"{entry['accuracy']:.2%}",
            f"{entry['accuracy_std']:.2%}",
            entry["seeds"],
            entry["data"],
            wording.flags(entry["varied"]),
        )
        for place, entry in enumerate(result["ranking"][:_COLUMNS], 1)
    )
    yield table(["#", "accuracy", "spread", "seeds", "data", "options"], rows, "rrrrll")
