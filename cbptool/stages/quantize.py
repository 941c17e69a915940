"""Step 1 of Paper A: place prototypes."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, count
from cbptool.features.encoding import Encoder
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.kernels.search.nearest import nearest
from cbptool.model.model import Model
from cbptool.options.reading import ReadOptions
from cbptool.options.stages import QuantizeOptions
from cbptool.progress import note, warn
from cbptool.stages.common import check_budget
from cbptool.stages.sample import Sample
from cbptool.stages.training import recipe
from cbptool.system import limits
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Column, Request, Schema
from cbptool.vq.codebook import Codebook
from cbptool.vq.methods import METHODS, place_per_class
from cbptool.vq.plastic import plastic_gas
from cbptool.vq.rows import Generator, Rows


def is_supervised(options: QuantizeOptions) -> bool:
    return options.per_class or options.balance or METHODS[options.method or "neural-gas"].supervised


def _given_centres(source: Any, preprocessing: Preprocessing) -> Array:
    """Centres in the data's own units. Categories come by name, or as a share in a column for each."""
    schema = preprocessing.schema
    if isinstance(source, str | os.PathLike):
        source = Dataset.read(source, Request(ReadOptions(), schema))
    table = (source if isinstance(source, Dataset) else Dataset.from_arrays(source)).table
    if not len(table):
        raise DataError(f"--from: {table.source} has no centres")
    limits.check_count(table.source, len(table), limits.UNITS, "centres")
    encoded = Schema([Column(name, "numeric", "") for name in schema.encoded_names])
    if not table.named and len(table.names) != len(schema.inputs):
        raise DataError(
            f"--from: {table.source} has {count(len(table.names), 'column')}, and the data has {len(schema.inputs):,}"
        )
    encoder = Encoder(encoded if set(schema.encoded_names) <= set(table.names) else schema, table)
    centres = Flow(encoder.block, len(table), encoder.width, preprocessing.steps).whole()
    if encoder.incomplete.any():
        raise DataError(f"--from: {table.place(int(encoder.incomplete.argmax()))} has a gap; centres must be complete")
    return centres


def _placed(sample: Sample, options: QuantizeOptions, given: Array | None, rng: Generator) -> Codebook:
    """The codebook that a method places, from given centres, from the plastic gas or from nothing."""
    rows, method = Rows(sample.x, sample.weights, sample.labels), METHODS[options.method or "neural-gas"]
    by_class, epochs = options.per_class or method.supervised, None if method.refine else options.epochs
    units = len(given) if given is not None else options.k if isinstance(options.k, int) else recipe.units(sample)
    needed = 2 * rows.x.nbytes + 40 * min(units, len(rows)) * rows.x.shape[1]
    limits.check_memory("quantizing", needed, "lower -k, or use --pca")
    starts = plastic_gas(rows, by_class, rng) if options.k == "auto" else None if given is None else [given]
    if not by_class:
        start = starts[0] if starts else None
        return Codebook(method.place(rows, units if start is None else len(start), start, epochs, rng), np.zeros(0))
    if given is not None:
        owners = _owners(given, sample)
        starts = [given[owners == label] for label in range(len(sample.classes))]
    elif starts is None:
        check_budget(units, sample)
    placed = place_per_class(method.place, rows, sample.members, units, starts, epochs, rng)
    return Codebook(np.vstack(placed), np.zeros(0), np.repeat(np.arange(len(placed)), [len(part) for part in placed]))


def _owners(centres: Array, sample: Sample) -> Array:
    bare = Codebook(centres, np.zeros(0))
    return bare.calibrated(sample.x, sample.labels, sample.weights, len(sample.classes))[0].describe().classes


def _codebook(sample: Sample, preprocessing: Preprocessing, options: QuantizeOptions) -> Codebook:
    method, rng = METHODS[options.method or "neural-gas"], np.random.default_rng(options.seed)
    given = None if options.from_ is None else _given_centres(options.from_, preprocessing)
    if given is not None and (options.method is None or method.refine):
        codebook = Codebook(given, np.zeros(0), _owners(given, sample) if is_supervised(options) else None)
    else:
        codebook = _placed(sample, options, given, rng)
    if isinstance(options.k, int) and len(codebook) < options.k:
        warn(f"There are only {count(len(codebook), 'distinct row')}, and so as many prototypes, not {options.k:,}.")
    rows = Rows(sample.x, sample.weights, sample.labels)
    return method.refine(rows, codebook, options.epochs, rng) if method.refine else codebook


def quantize(sample: Sample, preprocessing: Preprocessing, options: QuantizeOptions) -> Model:
    weighted = sample.balanced(options.balance)
    codebook = _codebook(weighted, preprocessing, options)
    clusters, squares = nearest(sample.x, codebook.prototypes)
    codebook = replace(codebook, masses=np.bincount(clusters, weighted.weights, len(codebook)))
    distortion = float(np.average(squares, weights=sample.weights)) * preprocessing.unit**2
    note(f"Placed {count(len(codebook), 'prototype')} among {count(len(sample), 'row')}; distortion {distortion:.5g}.")
    model = Model(preprocessing, codebook, sample.classes if codebook.owners is not None else (), sample.label_type)
    return model.after("quantize", options, {"units": len(codebook), "distortion": distortion}, sample)
