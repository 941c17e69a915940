"""From a codebook or an FSM network to a CBP network, and from a CBP network back to a codebook."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp import embedding
from cbptool.cbp.network import Network
from cbptool.errors import ModelError, UsageError, count
from cbptool.learning.calibration import fit_temperature
from cbptool.learning.predictor import Predictor
from cbptool.learning.rows import Rows
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.stages import ConvertOptions
from cbptool.progress import note
from cbptool.stages.calibrate import labelled
from cbptool.stages.threshold import without_threshold
from cbptool.vq.codebook import Codebook

_TEMPERATURE_ROWS = 2000
_SAME_NUMBER = 0.05  # In deviations of the target.


def _tempered(network: Network, rows: Rows) -> Network:
    """A softmax of equation (4) is far too flat to serve as probabilities."""
    if rows.numeric:
        return network
    return replace(network, temperature=fit_temperature(network, rows.thinned(_TEMPERATURE_ROWS)))


def _agreement(rows: Rows, first: Predictor, second: Predictor) -> Array:
    """Which rows get the same class, or numbers within `_SAME_NUMBER` of each other."""
    return rows.each_row(lambda x: np.abs(rows.answers(first, x) - rows.answers(second, x)) <= _SAME_NUMBER)


def _from_codebook(rows: Rows, model: Model, codebook: Codebook, options: ConvertOptions) -> tuple[Model, Document]:
    model.require_target()
    activation = options.activation or "gaussian"
    gains = embedding.row_gains(codebook, rows.x, activation)[0]
    gain = embedding.common_gain(gains, options.tolerance)
    network = _tempered(embedding.embed(codebook, gain, activation), rows)
    agrees, decided = _agreement(rows, network, codebook), gains <= gain
    if not agrees[decided].all():
        raise ModelError(
            f"the network differs from its codebook on {count(int((~agrees[decided]).sum()), 'decided row')};"
            " try a --tolerance"
        )
    report = {
        "gain": gain,
        "agreement": float(agrees.mean()),
        "undecided": int((~decided).sum()),
        "activation": activation,
    }
    note(
        f"Converted to {activation} units at gain {gain:.4g}: agreement {agrees.mean():.2%},"
        f" {count(int((~decided).sum()), 'undecided row')}."
    )
    return model.with_classifier(network).changed(intervals=model.intervals), report


def _from_fsm(rows: Rows, model: Model, options: ConvertOptions) -> tuple[Model, Document]:
    from cbptool.fsm.bridge import to_cbp
    from cbptool.fsm.network import FsmNetwork

    assert isinstance(model.classifier, FsmNetwork)
    network = _tempered(to_cbp(model.classifier, options.activation or "gaussian"), rows)
    changed = int((~_agreement(rows, network, model.classifier)).sum())
    note(
        f"Converted {count(len(network), 'node')} to elliptical units:"
        f" {changed:,} of {count(len(rows), 'decision')} changed."
    )
    return model.with_classifier(network), {"changed": changed, "agreement": 1 - changed / len(rows)}


def _to_codebook(rows: Rows, model: Model, network: Network) -> tuple[Model, Document]:
    codebook, forms = embedding.reverse(network)
    if not len(codebook):
        raise ModelError("every unit of this network is a hyperplane, which has no centre; train it first")
    model, report = labelled(rows, model, codebook)
    agreement = float(_agreement(rows, network, model.classifier).mean())
    planes, inverted = ((np.flatnonzero(forms == form) + 1).tolist() for form in ("hyperplane", "inverted"))
    note(
        f"Read {count(len(codebook), 'prototype')} out of {count(len(network), 'unit')};"
        f" they agree with the network on {agreement:.2%} of rows."
    )
    for units, fate in (
        (planes, "Hyperplanes, which have no centre and are left out"),
        (inverted, "Inverted, active outside their spheres"),
    ):
        if units:
            note(
                f"{fate}: {count(len(units), 'unit')} ({', '.join(map(str, units[:12]))}{', ...' * (len(units) > 12)})."
            )
    return model, report | {
        "agreement": agreement,
        "hyperplanes": planes,
        "inverted": inverted,
        "radii": codebook.radii,
        "gains": codebook.gains,
    }


def convert(rows: Rows, model: Model, options: ConvertOptions) -> Model:
    if model.kind == "mixed":
        raise ModelError("a mixed network cannot be converted; train with --init vq for one that can")
    model = without_threshold(model)
    rows = replace(rows, target=model.target or rows.target)
    classifier, weighted = model.classifier, rows.balanced(options.balance)
    if model.kind == {"cbp": "cbp", "vq": "codebook"}[options.to]:
        other = "--to vq reads its codebook out" if options.to == "cbp" else "--to cbp makes a network of it"
        raise ModelError(f"this model is a {'CBP network' if options.to == 'cbp' else 'codebook'} already; {other}")
    if options.tolerance and not isinstance(classifier, Codebook):
        raise UsageError("--tolerance applies only to converting a codebook")
    if isinstance(classifier, Codebook):
        model, report = _from_codebook(weighted, model, classifier, options)
    elif isinstance(classifier, Network):
        model, report = _to_codebook(weighted, model, classifier)
    elif options.to == "cbp":
        model, report = _from_fsm(weighted, model, options)
    else:
        raise ModelError("--to vq takes a CBP network; convert this FSM network --to cbp first")
    return model.after("convert", options, report, rows.record)
