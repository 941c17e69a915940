"""What each column of a training table is for, and why."""

from dataclasses import replace

import numpy as np

from cbptool.errors import DataError, UsageError, listing, quote
from cbptool.options.reading import ReadOptions
from cbptool.progress import note, warn
from cbptool.tables import cells, labels
from cbptool.tables.meaning import guessing, no_label, totals
from cbptool.tables.meaning.guessing import DATES, EMPTY, NESTED, NUMBERS, TEXT, Role
from cbptool.tables.schema import INPUT_ROLES, LABEL_NAMES, WEIGHT_NAME, Column, Finder, Schema
from cbptool.tables.table import Table
from cbptool.tables.task import task_of

LAST_COLUMN = "the last column"


def _given(table: Table, options: ReadOptions) -> dict[int, Role]:
    finder, roles = Finder(table.names), dict[int, Role]()
    for option, name in finder.given_roles(options):
        flag = f"--{option}"
        place = finder.require(name, flag, table.source)
        if place in roles and roles[place][1] != flag:
            raise UsageError(f"column {quote(table.names[place])} is given to both {roles[place][1]} and {flag}")
        roles[place] = ("ignored" if option == "ignore" else option, flag)
    if options.weight is None and WEIGHT_NAME in table.names:
        roles.setdefault(table.names.index(WEIGHT_NAME), ("weight", "by its name"))
    return roles


def _default_label(table: Table, free: dict[int, Role], needed: bool, task: str | None) -> tuple[int, str] | None:
    named = [place for place in free if table.names[place].lower() in LABEL_NAMES]
    filled = [place for place, role in free.items() if role != EMPTY]
    remedy = "pass --label COL" + ("" if needed else ", or --no-label")
    if len(named) > 1:
        raise DataError(f"{table.source}: {listing(table.names[p] for p in named)} could each be the class; {remedy}")
    if not named and (table.matrix or len(filled) < 2):
        return None
    place = named[0] if named else filled[-1]
    name, (role, reason) = quote(table.names[place]), free[place]
    if named:
        return place, "by its name"
    if role == "numeric" and task is None and task_of(labels.values_of(table, place)) != "classes":
        reason, remedy = (
            "it is continuous",
            f"pass --label {name} to predict it as a number, or --label for the class column",
        )
    elif role in INPUT_ROLES and role != "time":
        rivals = [table.names[p] for p in filled[:-1] if free[p][0] == "categorical" and p not in table.categories]
        if rivals:
            raise DataError(
                f"{table.source}: the class could be the last column, {name}, or {listing(rivals)}; {remedy}"
            )
        return place, LAST_COLUMN
    reason = DATES[1] if role == "time" else reason
    if needed:
        raise DataError(f"{table.source}: column {name} cannot be the class, as {reason}; {remedy}")
    note(
        f"Column {name} is not taken as the class, as {reason}" + ("; it is a feature." if role in INPUT_ROLES else ".")
    )
    return None


def _announce(table: Table, place: int, role: Role) -> None:
    name = quote(table.names[place])
    if role == EMPTY:
        (note if table.names[place].startswith("Unnamed: ") else warn)(f"Column {name} is left out: it is empty.")
    elif role == NESTED:
        warn(f"Column {name} is left out: {role[1]}. --ignore silences this.")
    elif role[0] == "time":
        note(f"Column {name} gives {role[1]}. Any date itself is left out, unless you pass --numeric {name}.")
    elif role[0] == "hybrid":
        note(f"Column {name} holds numbers and words; the words are categories, unless --missing names them.")
    elif role[0] not in INPUT_ROLES:
        keep = "--categorical" if role != DATES and np.isnan(table.values(place)).all() else "--numeric"
        warn(f"Column {name} is left out: {role[1]}. {keep} {name} keeps it, and --ignore silences this.")


def _kept(table: Table, place: int, role: Role) -> Role:
    """The role of a column that must be an input."""
    if role[0] in INPUT_ROLES:
        return role
    return TEXT if role not in (DATES, EMPTY) and np.isnan(table.values(place)).all() else NUMBERS


def _with_label_gaps(schema: Schema, table: Table, options: ReadOptions, needed: bool) -> Schema:
    text = labels.worded(table, schema, options)
    if text is None:
        return schema
    numeric = [place for place, column in enumerate(schema.columns) if column.role == "numeric"]
    return replace(schema, label_gaps=no_label.gap_words(text, table, numeric, options, needed))


def assign(table: Table, options: ReadOptions, needs_labels: bool, keeps_columns: bool = False) -> Schema:
    """Every column's role. With `keeps_columns`, only an option leaves one out."""
    table = table.take(slice(-1)) if totals.ends_in_totals(table) else table
    given, gaps = _given(table, options), {*cells.GAPS, *options.missing}
    free = {place: guessing.guess(table, place, gaps) for place in range(len(table.names)) if place not in given}
    labelled = not options.no_label and (options.label is not None or table.labels is not None)
    if not labelled and not options.no_label and (found := _default_label(table, free, needs_labels, options.task)):
        labelled, given[found[0]] = True, ("label", found[1])
        del free[found[0]]
    for place, role in free.items():
        if keeps_columns:
            free[place] = _kept(table, place, role)
        elif table.labels is not None and table.names[place].lower() in LABEL_NAMES:
            free[place] = ("ignored", "it may repeat the labels")
        _announce(table, place, free[place])
    ids = [place for place, (role, _) in (given | free).items() if role == "id"]
    for place in sorted(ids, key=lambda p: (p in free, table.names[p].lower() != "id"))[1:]:
        free[place] = ("ignored", free[place][1])
    columns = [Column(name, *(given.get(place) or free[place])) for place, name in enumerate(table.names)]
    schema = Schema(columns, table.named, table.sparse, table.image, options.missing, labelled)
    if not schema.inputs:
        raise DataError(
            f"{table.source} has no column to learn from; check --sep, or keep one with --numeric or --categorical"
        )
    return _with_label_gaps(schema, table, options, needs_labels) if labelled else schema
