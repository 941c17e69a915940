"""Paper B's initialization: cluster each class, and make a node of each cluster."""

from dataclasses import replace

import numpy as np

from cbptool import arrays
from cbptool.arrays import Array
from cbptool.errors import count
from cbptool.features.geometry import relevance
from cbptool.features.preprocessing import Preprocessing
from cbptool.fsm import dendrogram, filtering, shaping, tree
from cbptool.fsm.network import FsmNetwork
from cbptool.kernels.search import centroids
from cbptool.kernels.search.linkage import linkage
from cbptool.kernels.simd import pool
from cbptool.learning.calibration import fit_temperature
from cbptool.learning.rows import Rows
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.stages import FsmOptions
from cbptool.progress import advance, hushed, note, warn
from cbptool.stages.common import ESTIMATE_ROWS, check_budget, familiar_with, per_class
from cbptool.stages.rules import rules_for
from cbptool.stages.training import recipe
from cbptool.system import limits


def _clusters(rows: Rows, members: list[Array], budget: int, options: FsmOptions) -> Array:
    """Each row's cluster, from a dendrogram for each class."""
    generators, done = np.random.default_rng(options.seed).spawn(len(members)), []

    def cluster(label: int) -> tuple[Array, Array, Array]:
        with hushed():
            points, weights, found = filtering.filtered(
                rows.take(members[label]), options.resolution, budget, generators[label]
            )
            merges = linkage(points, weights, options.linkage == "ward")
        done.append(label)
        advance("clustering classes", len(done), len(members))
        return *merges, found

    trees = pool.each(cluster, range(len(members)))
    merges = dendrogram.merge_counts([heights for _, heights, _ in trees], budget, options.merge_distance)
    clusters, used = np.empty(len(rows), np.int64), 0
    for own, (pairs, _, found), number in zip(members, trees, merges, strict=True):
        clusters[own] = used + dendrogram.partition(pairs, number)[found]
        used += len(pairs) + 1 - number
    return clusters


def _leaves(rows: Rows, budget: int, options: FsmOptions) -> tuple[Array, int]:
    """Each row's cuboid, with those of one class merged that are closer than --merge-distance."""
    some = rows.thinned(ESTIMATE_ROWS)
    leaves, bins = tree.leaves(
        rows.x, rows.y, np.argsort(-relevance(some.x, some.y), kind="stable"), budget, options.noise
    )
    if not options.merge_distance:
        return leaves, bins
    sums = centroids.cluster_sums(rows.x, leaves, rows.weights, int(leaves.max()) + 1)
    owners = rows.y[np.unique(leaves, return_index=True)[1]]
    cuboids = Rows(centroids.means(sums, sums[:, :-1]), owners, sums[:, -1])
    members = arrays.members(owners, len(rows.classes))
    merging = FsmOptions(linkage="centroid", resolution=0, merge_distance=options.merge_distance)
    return _clusters(cuboids, members, budget, merging)[leaves], bins


def started(rows: Rows, options: FsmOptions) -> FsmNetwork:
    classes, columns = len(rows.classes), rows.x.shape[1]
    budget = options.k or (min(len(rows), limits.UNITS) if options.merge_distance else recipe.nodes(rows))
    check_budget(budget, rows)
    turning = options.rotation or recipe.rotation(rows, options.transfer)
    if turning == "full":
        limits.check_memory(
            "--rotation full", 32 * min(budget, len(rows)) * columns**2, "use --rotation axis, or --pca"
        )
    bins = None
    if options.method == "tree":
        clusters, bins = _leaves(rows, budget, options)
    else:
        clusters = _clusters(rows, rows.members, budget, options)
        if options.k and clusters.max() + 1 < options.k and not options.merge_distance:
            warn(
                f"There are only {count(int(clusters.max()) + 1, 'distinct row')}, so there are that many nodes,"
                f" not {options.k:,}."
            )
    network = shaping.skeleton(rows, clusters, classes, turning, options.transfer)
    if options.dispersion == "range":
        return shaping.by_range(network, rows, clusters, bins)
    return shaping.by_density(network, rows, clusters)


def finished(rows: Rows, model: Model, network: FsmNetwork, with_rules: bool = True) -> tuple[Model, Document]:
    """The model of this network with its probabilities scaled, and a report on it."""
    some = rows.thinned(ESTIMATE_ROWS // 2)
    network = replace(network, temperature=fit_temperature(network, some))
    model = familiar_with(model.with_classifier(network), some.x)
    model = model.changed(rules=rules_for(rows, model, network)) if with_rules else model
    wrong = int((rows.each_row(network.decide) != rows.y).sum())
    covered = int(rows.each_row(network.covers).sum())
    return model, {
        "units": len(network),
        "nodes_per_class": per_class(rows, network.owners),
        "accuracy": 1 - wrong / len(rows),
        "error": wrong / len(rows),
        "coverage": covered / len(rows),
    }


def init_fsm(rows: Rows, preprocessing: Preprocessing, options: FsmOptions, with_rules: bool = True) -> Model:
    rows.require_classes("an FSM network")
    weighted = rows.balanced(options.balance)
    network = replace(started(weighted, options), ceiling=options.k or 0)
    model, report = finished(weighted, Model(preprocessing, network, rows.target), network, with_rules)
    note(
        f"Made {count(len(network), 'node')} for {count(len(rows.classes), 'class')}:"
        f" accuracy {report['accuracy']:.2%}, coverage {report['coverage']:.2%}."
    )
    return model.after("init-fsm", options, report, rows.record)


def empty(rows: Rows, preprocessing: Preprocessing, options: FsmOptions) -> Model:
    """Learning from nothing: the first row that it meets of each class founds that class's first node."""
    rows.require_classes("an FSM network")
    check_budget(options.k or len(rows.classes), rows)
    rng, classes = np.random.default_rng(options.seed), len(rows.classes)
    centres = rows.x[[rng.choice(own) for own in rows.members]].astype(np.float64)
    width = float(np.sqrt(np.mean(np.square(rows.thinned(ESTIMATE_ROWS).x)))) or 1.0
    network = FsmNetwork(
        centres,
        np.full(centres.shape, width),
        np.arange(classes),
        np.ones(classes),
        np.zeros(classes),
        classes,
        options.transfer,
    )
    return Model(preprocessing, network, rows.target)
