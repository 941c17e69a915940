"""Step 1 of Paper A: place prototypes."""

from dataclasses import replace
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import count
from cbptool.features.preprocessing import Preprocessing
from cbptool.kernels.search.nearest import nearest
from cbptool.learning.rows import Rows
from cbptool.model.model import Model
from cbptool.options.stages import QuantizeOptions
from cbptool.progress import note, warn
from cbptool.stages.centres import given_centres
from cbptool.stages.common import check_budget
from cbptool.stages.training import recipe
from cbptool.system import limits
from cbptool.vq.codebook import Codebook
from cbptool.vq.methods import METHODS, place_per_class
from cbptool.vq.plastic import plastic_gas
from cbptool.vq.seeds import Generator


def is_supervised(options: QuantizeOptions) -> bool:
    return options.per_class or options.balance or METHODS[options.method or "neural-gas"].supervised


def _placed(rows: Rows, options: QuantizeOptions, given: Array | None, rng: Generator) -> Codebook:
    """The codebook that a method places, from given centres, from the plastic gas or from nothing."""
    method = METHODS[options.method or "neural-gas"]
    by_class, epochs = options.per_class or method.supervised, None if method.refine else options.epochs
    units = len(given) if given is not None else options.k if isinstance(options.k, int) else recipe.units(rows)
    needed = 2 * rows.x.nbytes + 40 * min(units, len(rows)) * rows.x.shape[1]
    limits.check_memory("quantizing", needed, "lower -k, or use --pca")
    starts = plastic_gas(rows, by_class, rng) if options.k == "auto" else None if given is None else [given]
    if not by_class:
        start = starts[0] if starts else None
        return Codebook(method.place(rows, units if start is None else len(start), start, epochs, rng), np.zeros(0))
    if given is not None:
        owners = _owners(given, rows)
        starts = [given[owners == label] for label in range(len(rows.classes))]
    elif starts is None:
        check_budget(units, rows)
    placed = place_per_class(method.place, rows, rows.members, units, starts, epochs, rng)
    return Codebook(np.vstack(placed), np.zeros(0), np.repeat(np.arange(len(placed)), [len(part) for part in placed]))


def _owners(centres: Array, rows: Rows) -> Array:
    bare = Codebook(centres, np.zeros(0))
    return bare.calibrate(rows.x, rows.y, rows.weights, len(rows.classes))[0].describe().classes


def _codebook(rows: Rows, preprocessing: Preprocessing, options: QuantizeOptions, given: Array | None) -> Codebook:
    method, rng = METHODS[options.method or "neural-gas"], np.random.default_rng(options.seed)
    given = given if options.from_ is None else given_centres(options.from_, preprocessing)
    if given is not None and (options.method is None or method.refine):
        codebook = Codebook(given, np.zeros(0), _owners(given, rows) if is_supervised(options) else None)
    else:
        codebook = _placed(rows, options, given, rng)
    if isinstance(options.k, int) and len(codebook) < options.k:
        warn(f"There are only {count(len(codebook), 'distinct row')}, and so as many prototypes, not {options.k:,}.")
    return method.refine(rows, codebook, options.epochs, rng) if method.refine else codebook


def quantize(
    rows: Rows, preprocessing: Preprocessing, options: QuantizeOptions, centres: Array | None = None, **report: Any
) -> Model:
    """`centres` count as those of --from do; `report` joins the history."""
    if is_supervised(options):
        by_method = options.method and METHODS[options.method].supervised
        rows.require_classes(
            f"--method {options.method}" if by_method else "--balance" if options.balance else "--per-class"
        )
    weighted = rows.balanced(options.balance)
    codebook = _codebook(weighted, preprocessing, options, centres)
    clusters, squares = nearest(rows.x, codebook.prototypes)
    codebook = replace(codebook, masses=np.bincount(clusters, weighted.weights, len(codebook)))
    distortion = float(np.average(squares, weights=rows.weights)) * preprocessing.magnitude**2
    note(f"Placed {count(len(codebook), 'prototype')} among {count(len(rows), 'row')}; distortion {distortion:.5g}.")
    model = Model(preprocessing, codebook, None if codebook.owners is None else rows.target)
    return model.after("quantize", options, {"units": len(codebook), "distortion": distortion} | report, rows.record)
