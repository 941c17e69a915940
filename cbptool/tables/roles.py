"""What each column of a training table is for, and why."""

import re

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError, listing, quote
from cbptool.options.reading import ReadOptions
from cbptool.progress import note, warn
from cbptool.tables import cells
from cbptool.tables.schema import INPUT_ROLES, LABEL_NAMES, Column, Finder, Schema
from cbptool.tables.table import Table
from cbptool.tables.task import task_of

Role = tuple[str, str]
"""A role and the reason for it."""

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}"
    rf"|\d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
    r"|\d{4}-[01]\d)([T ,]+\d\d?:\d\d.*)?|\d\d?:\d\d:\d\d.*",
    re.I,
)
_AMOUNT = re.compile(r"[-+(]?[$€£¥] ?[-+]?[\d.,]+\)?|[-+]?[\d.,]+(\s?[%$€£¥]|\s[a-zA-Z°µ/]{1,4}|kg|[mck]m|g)")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|index|idx|key|no|nr|row|rownames?)|__index_level_\d__)|.*[a-z]I[dD]")
_TIME_NAME = re.compile(r"(.*[\W_])?(time|timestamp|date|datetime|day|epoch|ts|t|created|at)([\W_].*)?", re.I)
_ENOUGH = 20  # Rows below which a pattern in a column may be chance.


def _number_role(name: str, values: Array) -> Role:
    """Row numbers, ids and clocks follow the order of the file, and so leak its labels."""
    start = values[:64]
    steps = np.diff(start.astype(np.float64))
    ordered = (steps >= 0).all() or (steps <= 0).all()
    if np.isnan(start).all() and np.isnan(values).all():
        return "ignored", "it is empty"
    if not np.isfinite(start).all() or len(values) < 8 or not (ordered or (start % 1 == 0).all()):
        return "numeric", "numbers"
    unique = len(np.unique(start)) == len(start) and len(np.unique(values)) == len(values)
    if not (unique or ordered) or not np.isfinite(values).all():
        return "numeric", "numbers"
    steps, whole = np.diff(values.astype(np.float64)), bool((values % 1 == 0).all())
    steady = ((steps >= 0).all() or (steps <= 0).all()) and np.count_nonzero(steps) >= _ENOUGH - 1
    if (
        whole
        and unique
        and (_ID_NAME.fullmatch(name) or (len(values) >= _ENOUGH and np.ptp(values) < len(values) ** 2 / 16))
    ):
        return "id", "it holds row numbers or unique ids"
    even = steady and whole and np.ptp(steps) <= 0.5 * abs(np.median(steps))
    if steady and (even or _TIME_NAME.fullmatch(name) or values.min() > 1e7 or (whole and unique)):
        return "ignored", "it rises or falls steadily, as a timestamp does"
    return "numeric", "numbers"


def _text_role(table: Table, column: int, gaps: set[str]) -> Role:
    counts = {cell: times for cell, times in table.text(column).counts().items() if cell not in gaps}
    words = {cell: times for cell, times in counts.items() if cells.number(cell, table.decimal) is None}
    filled, in_words, some = sum(counts.values()), sum(words.values()), list(words)[:200]
    if not words:
        return _number_role(table.names[column], table.values(column))
    if 2 * sum(bool(_DATE.fullmatch(cell)) for cell in some) > len(some) and 2 * in_words > filled:
        return "ignored", "it holds dates"
    if 2 * in_words <= filled or len(counts) - len(words) > max(10, len(words)):
        return "numeric", "numbers"  # Reading it will name the first word.
    if len(words) > 10 and 2 * sum(bool(_AMOUNT.fullmatch(cell)) for cell in some) > len(some):
        return "numeric", "numbers"  # Amounts with a unit are refused likewise, not made categories.
    wordy = sum(cell.count(" ") for cell in some) >= 2 * len(some)
    if len(counts) == len(table) >= 8 and not wordy:
        return "id", "every row has its own value"
    if (filled >= _ENOUGH or wordy) and len(counts) > max(5, filled * (0.2 if wordy and len(counts) > 30 else 0.5)):
        return "ignored", "it holds free text"
    return "categorical", "text"


def _guess(table: Table, column: int, gaps: set[str]) -> Role:
    name = table.names[column]
    if column in table.categories:
        return "categorical", "the file declares it so"
    if table.matrix:
        return "numeric", "numbers"
    role = _text_role(table, column, gaps) if table.holds_text(column) else _number_role(name, table.values(column))
    if role[1] != "it is empty" and (name.lower() == "id" or (column == 0 and name == "Unnamed: 0")):
        return "id", "it is named id" if name.lower() == "id" else "it is an unnamed index"
    return role


def _given(table: Table, options: ReadOptions) -> dict[int, Role]:
    finder, roles = Finder(table.names), dict[int, Role]()
    for option, name in finder.given_roles(options):
        flag = f"--{option}"
        place = finder.require(name, flag, table.source)
        if place in roles and roles[place][1] != flag:
            raise UsageError(f"column {quote(table.names[place])} is given to both {roles[place][1]} and {flag}")
        roles[place] = ("ignored" if option == "ignore" else option, flag)
    return roles


def _default_label(table: Table, free: dict[int, Role], needed: bool, task: str | None) -> tuple[int, str] | None:
    named = [place for place in free if table.names[place].lower() in LABEL_NAMES]
    filled = [place for place, (_, reason) in free.items() if reason != "it is empty"]
    remedy = "pass --label COL" + ("" if needed else ", or --no-label")
    if len(named) > 1:
        raise DataError(f"{table.source}: {listing(table.names[p] for p in named)} could each be the class; {remedy}")
    if not named and (table.matrix or len(filled) < 2):
        return None
    place = named[0] if named else filled[-1]
    name, (role, reason) = quote(table.names[place]), free[place]
    if named:
        return place, "by its name"
    if role == "numeric" and task is None and task_of(table.values(place)) != "classes":
        reason, remedy = (
            "it is continuous",
            f"pass --label {name} to predict it as a number, or --label for the class column",
        )
    elif role in INPUT_ROLES:
        rivals = [table.names[p] for p in filled[:-1] if free[p][0] == "categorical" and p not in table.categories]
        if rivals:
            raise DataError(
                f"{table.source}: the class could be the last column, {name}, or {listing(rivals)}; {remedy}"
            )
        return place, "the last column"
    if needed:
        raise DataError(f"{table.source}: column {name} cannot be the class, as {reason}; {remedy}")
    note(f"Column {name} is not taken as the class, as {reason}" + ("; it is a feature." if role == "numeric" else "."))
    return None


def _announce(table: Table, place: int, role: Role) -> None:
    name = table.names[place]
    if role[1] == "it is empty":
        (note if name.startswith("Unnamed: ") else warn)(f"Column {quote(name)} is left out: it is empty.")
        return
    keep = "--categorical" if np.isnan(table.values(place)).all() else "--numeric"
    warn(f"Column {quote(name)} is left out: {role[1]}. {keep} {quote(name)} keeps it, and --ignore silences this.")


def assign(table: Table, options: ReadOptions, needs_labels: bool, keeps_columns: bool = False) -> Schema:
    """Every column's role. With `keeps_columns`, only an option leaves one out."""
    given, gaps = _given(table, options), {*cells.GAPS, *options.missing}
    free = {place: _guess(table, place, gaps) for place in range(len(table.names)) if place not in given}
    labelled = not options.no_label and (options.label is not None or table.labels is not None)
    if not labelled and not options.no_label and (found := _default_label(table, free, needs_labels, options.task)):
        labelled, given[found[0]] = True, ("label", found[1])
        del free[found[0]]
    for place, role in free.items():
        if keeps_columns and role[0] not in INPUT_ROLES:
            free[place] = role = ("categorical", "text") if table.holds_text(place) else ("numeric", "numbers")
        elif not keeps_columns and table.labels is not None and table.names[place].lower() in LABEL_NAMES:
            free[place] = role = ("ignored", "it may repeat the labels")
        if role[0] not in INPUT_ROLES:
            _announce(table, place, role)
    ids = [place for place, (role, _) in (given | free).items() if role == "id"]
    for place in sorted(ids, key=lambda p: (p in free, table.names[p].lower() != "id"))[1:]:
        free[place] = ("ignored", free[place][1])
    columns = [Column(name, *(given.get(place) or free[place])) for place, name in enumerate(table.names)]
    schema = Schema(columns, table.named, table.sparse, table.image, options.missing, labelled)
    if not schema.inputs:
        raise DataError(
            f"{table.source} has no column to learn from; check --sep, or keep one with --numeric or --categorical"
        )
    return schema
