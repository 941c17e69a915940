"""The options of the stages that make and change a model."""

import os
from typing import Any

from cbptool.errors import UsageError
from cbptool.options.base import Options, option
from cbptool.system import limits
from cbptool.system.files import PathLike

QUANTIZERS = ("neural-gas", "kmeans", "lbg", "lvq1", "lvq3", "glvq", "kmer")
STARTS = ("auto", "vq", "fsm", "rbf", "random", "empty")
CLUSTERINGS = ("dendrogram", "tree")
_RUN, _PREPARE, _CODEBOOK, _GATES = "Run", "Preprocessing", "Codebook", "Quality gates"
_NETWORK, _NODES, _TRAINING, _LEARNING, _LONG = "Network", "FSM nodes", "Training", "Learning", "Long runs"


def _units(help: str, group: str, *words: str, **more: Any) -> Any:
    return option(None, int, help, group, low=1, high=limits.UNITS, choices=words, flag="-k", **more)


class RunOptions(Options):
    threads: int | None = option(
        None, int, "Default: every core that the process may use.", _RUN, low=1, high=256, recorded=False
    )


class SeededOptions(RunOptions):
    seed: int = option(0, int, "Seeds every random choice.", _RUN)


class WeightOptions(SeededOptions):
    balance: bool = option(False, bool, "Give every class the same total weight.", _RUN)


class PrepareOptions(Options):
    scale: str = option(
        "auto",
        str,
        "auto keeps the geometry of images, and chooses for a table.",
        _PREPARE,
        choices=("auto", "standard", "rank", "none"),
    )
    features: str = option(
        "raw", str, "gradient gives stroke directions of images.", _PREPARE, choices=("raw", "gradient")
    )
    pca: int | None = option(None, int, "Project on this many principal axes.", _PREPARE, low=1)


class CodebookOptions(Options):
    from_: Any = option(
        None, os.PathLike, "A table of centres made elsewhere, in the data's own units.", _CODEBOOK, flag="--from"
    )


class QuantizeOptions(WeightOptions, PrepareOptions, CodebookOptions):
    k: int | str | None = _units(
        "Prototypes in all. A range such as 2-12 finds the clearest segments; auto lets a plastic gas find them."
        " Default: from the rows.",
        _CODEBOOK,
        "auto",
        span=50,
    )
    method: str | None = option(None, str, "Default: neural-gas, or none after --from.", _CODEBOOK, choices=QUANTIZERS)
    per_class: bool = option(False, bool, "Quantize each class by itself.", _CODEBOOK)
    epochs: int | None = option(None, int, "Passes over the rows. Default: by the method.", _CODEBOOK)

    def check(self) -> None:
        if self.from_ is not None and self.k is not None:
            raise UsageError("--from gives the number of prototypes; leave out -k")
        if self.from_ is not None and self.method is None and self.epochs is not None:
            raise UsageError("--from keeps the centres as they are, so --epochs needs a --method")


class CalibrateOptions(WeightOptions):
    max_error: float | None = option(None, float, "Refuse a codebook with a higher error rate.", _GATES, high=1)
    min_reliability: float | None = option(
        None, float, "Refuse a codebook with a prototype less reliable than this.", _GATES, high=1
    )


class EmbedOptions(Options):
    activation: str | None = option(
        None,
        str,
        "The hidden units' function. Default: gaussian, but sigmoid from a random start.",
        _NETWORK,
        choices=("gaussian", "sigmoid"),
    )
    tolerance: float = option(
        0.0, float, "The share of rows that may stay undecided, for a lower gain.", _NETWORK, high=0.99
    )


class ConvertOptions(WeightOptions, EmbedOptions):
    to: str = option("cbp", str, "A network, or the codebook that a network holds.", _NETWORK, choices=("cbp", "vq"))


class NodeOptions(Options):
    linkage: str = option(
        "ward", str, "The dendrogram's; centroid is the paper's.", _NODES, choices=("ward", "centroid")
    )
    rotation: str | None = option(
        None,
        str,
        "Turn each node to its main axis, or to all. Default: full up to 64 features, else axis; none for rectangles.",
        _NODES,
        choices=("none", "axis", "full"),
    )
    transfer: str = option(
        "gaussian", str, "The nodes' function.", _NODES, choices=("gaussian", "biradial", "rectangular")
    )
    dispersion: str = option(
        "density",
        str,
        "Size nodes by variance and mass, or by range as the paper does.",
        _NODES,
        choices=("density", "range"),
    )
    merge_distance: float | None = option(
        None, float, "Merge clusters that are closer than this, after preprocessing.", _NODES
    )
    noise: float = option(
        1 / 64, float, "The tree's finest bin, as a share of a column's range.", _NODES, low=1e-4, high=1
    )
    resolution: int | None = option(
        None,
        int,
        "Bits a column that the filter keeps; 0 is no filter. Default: only above 10,000 rows a class.",
        _NODES,
        high=32,
    )

    def check_clustering(self, method: str) -> None:
        """Refuse the options of the other way to cluster."""
        for name in sorted(self.non_default().keys() & ({"linkage", "resolution"} if method == "tree" else {"noise"})):
            raise UsageError(f"{self.flag(name)} does not apply to --method {method}")


class FsmOptions(WeightOptions, PrepareOptions, NodeOptions):
    k: int | None = _units("The most nodes in all. Default: from the rows.", _NODES)
    method: str = option("dendrogram", str, "How each class is clustered.", _NODES, choices=CLUSTERINGS)

    def check(self) -> None:
        self.check_clustering(self.method)


class BackpropOptions(Options):
    batch_size: int | None = option(None, int, "Rows a step of Adam. Default: from the rows.", _LEARNING, low=1)
    optimizer: str = option("adam", str, "ambp is Paper A's, on full batches.", _LEARNING, choices=("adam", "ambp"))
    metric: str | None = option(
        None,
        str,
        "Learn a scale for each column, or a linear map. Default: diagonal, but none with ambp.",
        _LEARNING,
        choices=("none", "diagonal", "full"),
    )
    shape: str | None = option(
        None,
        str,
        "elliptical gives each unit its own scales. Default: elliptical for most tables, but not with --epochs.",
        _NETWORK,
        choices=("spherical", "elliptical"),
    )
    widths: str = option(
        "common",
        str,
        "Start with one width, or each from its nearest rival centre.",
        _NETWORK,
        choices=("common", "rival"),
    )
    width: float | None = option(
        None, float, "A factor on the starting widths. Default: 1.", _NETWORK, low=0.01, high=100
    )
    grow: bool = option(False, bool, "Add units where errors are large, up to -k.", _NETWORK)
    jitter: float | None = option(
        None, float, "Noise on the inputs, in deviations. Default: from the data.", _LEARNING, high=10
    )
    dropout: float | None = option(
        None, float, "The share of units silenced. Default: from the data.", _LEARNING, high=0.9
    )
    smoothing: float | None = option(None, float, "Label smoothing. Default: from the data.", _LEARNING, high=0.5)
    until_correct: bool = option(False, bool, "Stop when every training row is right.", _LEARNING)


class TrainOptions(CalibrateOptions, NodeOptions, BackpropOptions, EmbedOptions, PrepareOptions, CodebookOptions):
    research = (_CODEBOOK, _GATES, _NETWORK, _LEARNING, _NODES)  # The groups that --help lists last.

    init: str | None = option(
        None,
        str,
        "Start afresh, and read no model. auto suits most tables, vq images and measurements.",
        _TRAINING,
        choices=STARTS,
    )
    k: int | str | None = _units(
        "The model's size: its units, or with --init auto its parts. With --init vq, auto lets a plastic gas find it."
        " Default: from the rows.",
        _TRAINING,
        "auto",
    )
    method: str | None = option(
        None,
        str,
        "The quantizer of --init vq, or the clustering of --init fsm.",
        _CODEBOOK,
        choices=QUANTIZERS + CLUSTERINGS,
    )
    per_class: bool = option(
        True, bool, "Quantize each class by itself, or all rows as Paper A does and a number needs.", _CODEBOOK
    )
    epochs: int | None = option(
        None, int, "Make so many passes over all rows, with none held out. Default: stop by held-out rows.", _LEARNING
    )
    rate: float | None = option(None, float, "A factor on the learning rates. Default: 1.", _LEARNING, low=1e-6)
    tune: bool = option(False, bool, "Search the settings that are not given, by cross-validation.", _TRAINING)
    valid: Any = option(
        None, os.PathLike, "Validation data, to stop and to tune by; --init auto only measures it.", _TRAINING
    )
    checkpoint: PathLike | None = option(
        None, os.PathLike, "Save progress here, and resume from it.", _LONG, recorded=False
    )
    max_seconds: float | None = option(
        None, float, "End training in this time, with a finished model.", _LONG, low=1e-3
    )

    @property
    def stops_early(self) -> bool:
        """Whether held-out rows decide the length of training."""
        return self.epochs is None and self.optimizer == "adam" and not self.until_correct

    def check(self) -> None:
        if self.k == "auto" and self.init != "vq":
            raise UsageError("-k auto needs --init vq")
        if self.metric == "full" and self.shape == "elliptical":
            raise UsageError("--shape elliptical takes --metric none or diagonal")
        if self.optimizer == "ambp" and self.batch_size is not None:
            raise UsageError("--optimizer ambp takes all rows at once; leave out --batch-size")
        if self.tune and self.init is None:
            raise UsageError("--tune starts afresh, so it needs --init")
        if self.init is not None:
            self.check_start(self.init)

    def check_start(self, start: str) -> None:
        """Refuse what would be ignored from this start: an `init`, or a model's kind + " model"."""
        allowed = {"init", "epochs", "rate", "tune", "valid", "checkpoint", "max_seconds"}
        allowed |= {*WeightOptions.declared(), *(name for kind in _TAKES[start] for name in kind.declared())}
        allowed |= _ALSO_TAKES.get(start, set()) | ({"k"} if self.init or self.grow else set())
        allowed -= {"epochs", "rate"} if start in ("auto", "mixed model") else set()
        where = f"--init {start}" if self.init else f"continuing a {start}; pass --init to start afresh"
        for name in sorted(self.non_default().keys() & TrainOptions.declared().keys() - allowed):
            raise UsageError(f"{self.flag(name)} does not apply to {where}")
        if self.method and self.method not in (QUANTIZERS if start == "vq" else CLUSTERINGS):
            raise UsageError(f"--method {self.method} does not apply to {where}")
        self._check_effects(start)

    def _check_effects(self, start: str) -> None:
        self.check_clustering(self.method or "dendrogram")
        if self.tolerance and self.epochs != 0 and not self.until_correct:
            raise UsageError(
                "--tolerance sets a gain that training replaces; it applies to convert, or with --epochs 0"
            )
        if self.widths != "common" and start == "random":
            raise UsageError("--widths does not apply to --init random, whose units have no centres")
        if not self.per_class and self.method in ("lvq1", "lvq3", "glvq"):
            raise UsageError(f"--method {self.method} always starts class by class; leave out --no-per-class")


_TAKES: dict[str, tuple[type[Options], ...]] = {
    "auto": (),
    "mixed model": (),
    "vq": (QuantizeOptions, CalibrateOptions, EmbedOptions, BackpropOptions),
    "rbf": (PrepareOptions, BackpropOptions),
    "random": (PrepareOptions, BackpropOptions),
    "fsm": (FsmOptions,),
    "empty": (PrepareOptions,),
    "codebook model": (EmbedOptions, BackpropOptions),
    "cbp model": (BackpropOptions,),
    "fsm model": (),
}
_ALSO_TAKES = {"random": {"activation"}, "empty": {"transfer"}, "fsm model": {"k"}}
