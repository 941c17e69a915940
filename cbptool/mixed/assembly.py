"""From the three families of every bag, with their shares in the blend, to one network."""

from collections.abc import Sequence

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.trees import DEEPEST
from cbptool.mixed.curves import Curves
from cbptool.mixed.network import MixedNetwork, group_starts
from cbptool.mixed.prepared import Prepared
from cbptool.mixed.prototypes import PrototypeLearner
from cbptool.mixed.rules import Forest

Fields = dict[str, Array]


def _slots(rows: Prepared) -> Fields:
    columns = rows.columns
    places = [c.ordered.at_slots(c.ordered.places) if c.ordered else np.zeros(len(c.knots)) for c in columns]
    groups = [c.grouped.slots if c.grouped else np.zeros(len(c.knots)) for c in columns]
    return {
        "levels": np.asarray(rows.levels, np.int64),
        "starts": np.cumsum([0, *(len(column.knots) for column in columns)]),
        "knots": np.concatenate([column.knots for column in columns]),
        "shares": np.concatenate([column.shares for column in columns]).astype(np.float32),
        "places": np.concatenate(places).astype(np.float32),
        "groups": np.concatenate(groups).astype(np.int32),
    }


def _paths(trees: Array, sizes: Array) -> tuple[Array, Array]:
    """Every split of the trees, and the conditions on the way to its smaller side.

    Split i has conditions 2i, where it fails, and 2i + 1, where it holds.
    """
    tree, own = np.nonzero(np.arange(trees.shape[1]) < sizes[:, None])
    splits, numbers = trees[tree, own], np.arange(len(own))
    above = np.r_[np.where(splits[:, 0] > 0, 2 * (numbers - own) + splits[:, 0].astype(np.intp) - 1, -1), -1]
    upwards = [2 * numbers + 1]
    for _ in range(DEEPEST - 1):
        upwards.append(above[upwards[-1] >> 1])
    paths = np.column_stack(upwards)
    lengths = (paths >= 0).sum(1, keepdims=True)
    return splits, np.take_along_axis(paths, (lengths - 1 - np.arange(DEEPEST)) % DEEPEST, 1)


def _rules(rows: Prepared, curves: Curves, forest: Forest, values: Array) -> Fields:
    """Rules of one condition are added to the curves' `values` (scores, knots) instead."""
    splits, paths = _paths(forest.splits, forest.sizes)
    effects = forest.effects[:, 1:][np.arange(forest.splits.shape[1]) < forest.sizes[:, None]]
    features, masks, edges = splits[:, 1].astype(np.intp), splits[:, 2].astype(np.int64), splits[:, 3:5]
    lone = paths[:, 1] < 0
    for f in np.unique(features[lone]):
        own, places = np.flatnonzero(lone & (features == f)), rows.features[f].places
        if f < rows.ordered:
            members = np.clip((places - edges[own, :1]) / np.diff(edges[own]), 0, 1)
        else:
            members = masks[own, None] >> np.arange(len(places)) & 1
        values[:, curves.starts[f] : curves.starts[f + 1]] += np.einsum("rk,rs->sk", members, effects[own])
    paths, effects = paths[~lone], effects[~lone]
    order = np.lexsort(paths.T[::-1])
    paths = paths[order][:, : max(1, (paths >= 0).sum(1).max(initial=0))]
    wanted = np.zeros(2 * len(splits) + 1, bool)
    wanted[paths] = True
    used = np.flatnonzero(wanted[:-1])
    split, holds = used >> 1, (used & 1).astype(bool)
    return {
        "condition_columns": np.array([f.column for f in rows.features], np.int32)[features[split]],
        "condition_masks": np.where(holds | (masks[split] == 0), masks[split], masks[split] ^ 0xFFFFFFFF),
        "condition_edges": np.where(holds[:, None], edges[split], edges[split, ::-1]).astype(np.float32),
        "rules": np.where(paths < 0, -1, wanted.cumsum()[paths] - 1).astype(np.int32),
        "effects": effects[order].astype(np.float32),
    }


def _prototypes(rows: Prepared, learner: PrototypeLearner, share: float, slots: Fields) -> tuple[Fields, Array]:
    """The units of all bags, and what they add to the bias."""
    at, bags = learner.layout, learner.arrays["best"][: None if share else 0]
    flat = bags.reshape(len(bags), at.end * learner.units)
    metric = flat[:, at.metric * learner.units :][:, : len(rows.features)].repeat(learner.units, 0)
    biases = flat[:, at.biases * learner.units :][:, : rows.scores]
    units, share = bags.transpose(0, 2, 1).reshape(-1, at.end), share / len(rows.bags)
    ordered = [feature.column for feature in rows.features[: rows.ordered]]
    centres, weights = np.zeros((2, len(units), len(rows.columns)), np.float32)
    centres[:, ordered] = units[:, : at.scales]
    weights[:, ordered] = np.exp(units[:, at.scales : at.extents] + units[:, at.gains, None] + metric[:, : at.scales])
    starts = group_starts(slots["groups"], slots["starts"])
    costs, extents = np.zeros((len(units), starts[-1]), np.float32), units[:, at.extents].copy()
    for f, first in enumerate(learner.firsts, rows.ordered):
        feature = rows.features[f]
        own = units[:, first : first + len(feature.places)] * np.exp(metric[:, f, None])
        costs[:, starts[feature.column] : starts[feature.column + 1]] = own - own.min(1, keepdims=True)
        extents -= own.min(1)
    votes = units[:, at.votes : at.metric] * np.float32(share)
    fields = {"centres": centres, "weights": weights, "costs": costs, "extents": extents, "votes": votes}
    return fields, share * biases.sum(0)


def assemble(
    rows: Prepared,
    curves: Curves,
    of_curves: float,
    forest: Forest,
    learners: Sequence[PrototypeLearner],
    shares: Sequence[float],
) -> MixedNetwork:
    """`of_curves` and `shares` are what the curves and each learner of prototypes count for."""
    slots, values = _slots(rows), of_curves * curves.values.mean(0)
    rules = _rules(rows, curves, forest, values)
    units, levels = zip(*(_prototypes(rows, *own, slots) for own in zip(learners, shares, strict=True)), strict=True)
    prototypes = {name: np.concatenate([own[name] for own in units]) for name in units[0]}
    tables, starts = np.zeros((len(slots["knots"]), rows.scores)), slots["starts"]
    for f, feature in enumerate(rows.features):
        own = values[:, curves.starts[f] : curves.starts[f + 1]].T
        tables[starts[feature.column] : starts[feature.column + 1]] += feature.at_slots(own)
    means = np.add.reduceat(tables * slots["shares"][:, None], starts[:-1])
    tables -= means.repeat(np.diff(starts), 0)
    bias = curves.bias + forest.effects[:, 0].sum(0) + sum(levels) + means.sum(0)
    return MixedNetwork(
        rows.classes, bias.astype(np.float32), curves=tables.astype(np.float32), **slots, **rules, **prototypes
    )
