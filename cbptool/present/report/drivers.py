"""What drives the model: each column's effect against its value, and the strongest rules."""

from typing import Any

import numpy as np
from matplotlib import ticker

from cbptool.arrays import Array
from cbptool.mixed.network import MixedNetwork
from cbptool.model.model import Model
from cbptool.present import page, wording
from cbptool.present.explanation import name_of
from cbptool.present.report import figures
from cbptool.present.report.subject import Column, Section, Subject
from cbptool.present.rules import sentence
from cbptool.present.terms import terms_of
from cbptool.present.wording import percent

_BARS, _PANELS, _LEVELS, _BINS, _CURVES, _RULES = 15, 9, 8, 30, 10, 10
_DOTS, _SAMPLED_DOTS, _SAMPLED_CELLS = 1500, 300, 40_000  # Effects that are found by sampling cost far more.
_LONG_TAIL = 0.1  # Three quarters of the rows lie within this share of the range.


def _histogram(axes: Any, known: Array, floor: float, height: float) -> Array:
    """Draws it without the farthest hundredth, and gives its edges. A long tail gets a logarithmic axis."""
    low, most, high = np.quantile(known, [0.005, 0.75, 0.995], method="nearest")
    low, high = (known.min(), known.max()) if low == high else (low, high)
    margin = (high / 50 - low / 50) or abs(high) / 50 or 1
    axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=bool(is_whole := (known == known.round()).all())))
    if is_whole and high - low <= _BINS and abs(high) < 1e9:
        edges = np.arange(low - 0.5, high + 1)
    elif low >= 0 and most < _LONG_TAIL * high:
        unit = 10 ** np.floor(np.log10(max(np.quantile(known[known > 0], 0.1), high / 1000)))
        axes.set_xscale("symlog", linthresh=unit, linscale=0.4)
        scale = axes.xaxis.get_transform()
        first, last = scale.transform([0.9 * low - unit / 5, 1.1 * high])
        edges = scale.inverted().transform(np.linspace(first, last, _BINS + 1))
    else:
        edges = np.linspace(low - margin, high + margin, _BINS + 1)
    counts = np.histogram(known, edges)[0]
    heights = floor + height * counts / counts.max()
    axes.stairs(heights, edges, baseline=floor, fill=True, color=figures.GREY, alpha=0.4, linewidth=0)
    return np.asarray(edges)


def _curves(subject: Subject, place: int, abouts: Array) -> list[tuple[int, Array, Array]]:
    """A mixed network's curve on this input, for each class that the effects are about: its knots and values."""
    network, explainer = subject.model.classifier, subject.model.explainer
    [feature, *others] = np.flatnonzero(subject.model.preprocessing.encoding.sources == place).tolist()
    if not isinstance(network, MixedNetwork) or others or feature not in network.curved or len(abouts) > _CURVES:
        return []
    own = network.slots_of(feature)
    outputs = network.as_outputs(network.curves[own][:-1])
    return [(about, network.knots[own][:-1], explainer.of_outputs(outputs, about)) for about in abouts]


def _chart(subject: Subject, place: int, values: Array, about: Array, effects: Array, limits: Array) -> str:
    """Effects against values, over the histogram."""
    axes, height, by_class = figures.canvas("", "", (3.4, 2.3)), np.ptp(limits) / 5, len(subject.model.classes) > 2
    edges = _histogram(axes, values[np.isfinite(values)], limits[0] - height, height)
    shades = np.array(subject.palette)[about] if by_class else figures.BLUE
    curves = _curves(subject, place, np.unique(about))
    axes.axhline(0, color=figures.GREY, linewidth=0.6)
    axes.scatter(values[: len(effects)], effects, s=7, c=shades, alpha=0.25 if curves else 0.4, linewidths=0)
    across = np.interp(np.linspace(0, 1, 300), np.linspace(0, 1, len(edges)), edges)
    for label, knots, curve in curves:
        axes.plot(across, np.interp(across, knots, curve), color=subject.palette[label] if by_class else figures.INK)
    axes.set(xlim=edges[[0, -1]], ylim=(limits[0] - height, limits[1]))
    figures.plain_numbers(axes)
    return figures.rendered(axes)


def _levels(column: Column, about: Array, effects: Array, reach: float) -> list[dict[str, Any]]:
    """The commonest categories, by their mean effect on the class that most of their rows are about."""
    assert column.levels is not None
    codes, counts, rows = column.values[: len(effects)], np.bincount(column.values), []
    sampled = np.unique(codes)
    for code in sampled[np.argsort(-counts[sampled], kind="stable")[:_LEVELS]]:
        label = int(np.bincount(about[codes == code]).argmax())
        effect = float(effects[(codes == code) & (about == label)].mean())
        own = {"name": column.levels[code], "share": counts[code] / counts.sum(), "about": label}
        rows.append(own | {"effect": wording.effect(effect, reach), "size": float(np.clip(effect / reach, -1, 1))})
    return sorted(rows, key=lambda row: -row["size"])


def _panel(subject: Subject, name: str, about: Array, effects: Array, limits: Array) -> dict[str, Any]:
    column, reach = subject.columns[name], float(np.abs(limits).max())
    if column.levels is not None:
        return {"name": name, "levels": _levels(column, about, effects, reach)}
    gaps, place = np.isnan(column.values), [own.name for own in subject.model.schema.inputs].index(name)
    in_gaps = effects[gaps[: len(effects)]]
    return {
        "name": name,
        "levels": None,
        "gap": (wording.effect(in_gaps.mean(), reach), gaps.mean()) if len(in_gaps) else None,
        "chart": None if gaps.all() else _chart(subject, place, column.values, about, effects, limits),
    }


def _panels(subject: Subject) -> Section:
    """Those of the most relevant columns, all on one scale."""
    model, inputs = subject.model, [column.name for column in subject.model.schema.inputs]
    if not (names := [name for name in list(subject.columns)[:_PANELS] if subject.relevance[name] > 0]):
        return {}
    rows = _DOTS if model.kind == "mixed" else int(np.clip(_SAMPLED_CELLS // len(inputs), 40, _SAMPLED_DOTS))
    about, _, effects = model.effects(subject.sample.take(slice(0, rows)))
    shown = effects[:, [inputs.index(name) for name in names]]
    lows, highs = np.quantile(shown, [0.005, 0.995], axis=0)
    limits = np.array([lows.min(initial=0), highs.max(initial=0)])
    limits += np.array([-0.08, 0.08]) * (np.ptp(limits) or 1)
    by_class = len(model.classes) > 2
    topic = "each row's predicted class" if by_class else name_of(model, int(about[0]))
    return {
        "panels": [_panel(subject, name, about, own, limits) for name, own in zip(names, shown.T, strict=True)],
        "by_class": by_class,
        "measure": wording.measure(model.explainer.measure, topic),
    }


def _mixed_rules(model: Model) -> Section:
    """The whole page of a network that was made to be read, and else the strongest rules."""
    terms = terms_of(model)
    if (whole := page.Page(terms)).is_whole:
        return {"rules_note": " ".join(whole.notes()), "rules": [(part, "") for part in whole.parts()]}
    strongest, rules = sorted(terms["rules"], key=lambda rule: -rule["size"])[:_RULES], []
    largest = max((float(np.abs(rule["effect"]).max()) for rule in strongest), default=0.0)
    for rule in strongest:
        label = f" for {model.classes[int(np.argmax(rule['effect']))]}" if np.ndim(rule["effect"]) else ""
        rules.append((f"{wording.effect(np.max(rule['effect']), largest)}{label}  if {page.sentence(rule)}", ""))
    note = f"The strongest of {len(terms['rules']):,}. Every rule that holds adds its points, and many overlap."
    return {"rules_note": note, "rules": rules}


def _rules(model: Model) -> Section:
    if model.kind == "mixed":
        return _mixed_rules(model)
    if (found := model.rules) is None:
        return {"rules": []}
    return {
        "rules_note": f"The first that holds decides. They are right on {found['accuracy']:.1%} of the training rows.",
        "rules": [
            (sentence(rule), f"covers {percent(rule['coverage'])}, precision {percent(rule['precision'])}")
            for rule in found["rules"]
        ],
    }


def section(subject: Subject) -> Section:
    model, has_effects = subject.model, subject.model.has_effects
    found: Section = {"has_effects": has_effects, "panels": [], "picture": None, **_rules(model)}
    if subject.image:
        shares = np.array([subject.relevance.get(column.name, 0) for column in model.schema.inputs])
        picture = figures.picture(shares.reshape(subject.image), 0, shares.max()) if has_effects else None
        return found | {"bars": [], "picture": picture}
    return found | {"bars": list(subject.relevance.items())[:_BARS]} | (_panels(subject) if has_effects else {})
