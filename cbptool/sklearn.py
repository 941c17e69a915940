"""scikit-learn estimators over the same stages. Parameters are the commands' options, and None is their default.

After `fit`, `model_` is the cbptool Model, which can be saved, explained and exported.
"""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from cbptool import api
from cbptool.arrays import Array
from cbptool.errors import CbptoolError, require
from cbptool.features.preprocessing import Preprocessing
from cbptool.kernels.search.nearest import squared_distances
from cbptool.kernels.simd import pool
from cbptool.options.stages import QuantizeOptions
from cbptool.stages.quantize import is_supervised
from cbptool.tables.dataset import Dataset

try:
    require("sklearn", "sklearn")
except CbptoolError as error:
    raise ImportError(str(error)) from None

from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

_FEW_ROWS = 100


def _data(X: Any, y: Any = None, **options: Any) -> Dataset:
    """Whoever passes a column to an estimator means it as an input, though it may look like an id."""
    return replace(Dataset.from_arrays(X, y, **options), keeps_columns=True)


@dataclass(eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    """scikit-learn reads the parameters from `__init__`, which `dataclass` writes from the fields of all bases."""

    k: int | str | None = None
    _: KW_ONLY
    method: str | None = None
    epochs: int | None = None
    scale: str | None = None
    features: str | None = None
    pca: int | None = None
    threads: int | None = None
    random_state: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        """A data frame passes as it is, so that its text columns become categories."""
        if not reset:
            check_is_fitted(self)
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        kinds = [np.float64, np.float32, np.uint8]
        return validate_data(self, X, reset=reset, dtype=kinds, ensure_all_finite="allow-nan", allow_nd=True)

    def _options(self) -> dict[str, Any]:
        options = dict(self.get_params())
        state = options.pop("random_state")
        return options | {
            "seed": state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31)
        }


def _deduplicated(X: Any, y: Array, weights: Array) -> tuple[Any, Array, Array]:
    """One of each distinct row with its summed weight, in an order that their values alone decide."""
    cells = np.asarray(X).reshape(len(y), -1)
    keys = [repr(row) for row in zip(cells.tolist(), y.tolist(), strict=True)]
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    return _safe_indexing(X, firsts), y[firsts], np.bincount(copies, weights)


@dataclass(eq=False, repr=False, kw_only=True)
class _Supervised(_Estimator):
    init: str = "vq"
    rate: float | None = None
    tune: bool = False

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Array, Array | None]:
        """The rows that have a weight.

        Where rows are few, it matters which are held out, so a weight of n and n copies are made the very same.
        """
        X = self._checked(X, reset=True)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(X, y)
        if sample_weight is None:
            return (X, y, None) if len(y) > _FEW_ROWS else _deduplicated(X, y, np.ones(len(y)))
        weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
        if weights.shape != y.shape:
            raise ValueError(f"sample_weight has the shape {weights.shape}, and y has {y.shape}")
        if not len(kept := np.flatnonzero(weights)):
            raise ValueError("every sample weight is zero; some must be positive")
        rows = _safe_indexing(X, kept), y[kept], weights[kept]
        return rows if len(kept) > _FEW_ROWS else _deduplicated(*rows)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share in the mean size of the effects."""
        check_is_fitted(self)
        relevance = self.model_.relevance or {}
        return np.array([relevance.get(column.name, 0.0) for column in self.model_.schema.columns])


class _Classifier(ClassifierMixin, _Supervised):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._rows(X, y, sample_weight)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        data = _data(X, codes, weights=weights, task="classes")
        self.model_ = api.train(data, **self._options()).renamed(self.classes_)
        return self

    def predict_proba(self, X: Any) -> Array:
        X = self._checked(X, reset=False)
        with pool.budget(self.threads):
            return self.model_.predict_proba(X)

    def predict(self, X: Any) -> Array:
        X = self._checked(X, reset=False)
        with pool.budget(self.threads):
            return np.asarray(self.classes_[self.model_.decide(X)])


@dataclass(eq=False, repr=False, kw_only=True)
class _Backpropagated(_Supervised):
    activation: str | None = None
    shape: str | None = None
    metric: str | None = None
    batch_size: int | None = None
    width: float | None = None
    jitter: float | None = None
    dropout: float | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class CBPClassifier(_Classifier, _Backpropagated):
    """A network as `cbptool train` makes it: of Paper A's units or, with `init="auto"`, a mixed one."""

    optimizer: str | None = None
    smoothing: float | None = None
    balance: bool = False


class CBPRegressor(RegressorMixin, _Backpropagated):  # type: ignore[misc]
    """The same networks, for a number."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._rows(X, y, sample_weight)
        data = _data(X, y.astype(np.float64), weights=weights, task="number")
        self.model_ = api.train(data, **self._options())
        return self

    def predict(self, X: Any) -> Array:
        X = self._checked(X, reset=False)
        with pool.budget(self.threads):
            return self.model_.predict(X)


@dataclass(eq=False, repr=False, kw_only=True)
class FSMClassifier(_Classifier):
    """A Feature Space Mapping network, as `cbptool train --init fsm` makes it."""

    init: str = "fsm"
    linkage: str | None = None
    rotation: str | None = None
    transfer: str | None = None
    dispersion: str | None = None
    balance: bool = False


def _in_columns(preprocessing: Preprocessing, centres: Array) -> Array:
    """In the data's own units. A table of numbers gets just its own columns, and no indicators for gaps."""
    places = {name: place for place, name in enumerate(preprocessing.encoding.names)}
    own = [places.get(column.name) for column in preprocessing.schema.inputs]
    return preprocessing.undo(centres)[:, slice(None) if None in own else np.array(own)]


@dataclass(eq=False, repr=False, kw_only=True)
class Quantizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):  # type: ignore[misc]
    """A codebook, as `cbptool quantize` makes it. As in KMeans, `transform` gives the distances to the prototypes."""

    per_class: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is used only with `per_class` or a supervised method."""
        X = self._checked(X, reset=True)
        options = self._options()
        if y is not None and is_supervised(QuantizeOptions.of(options)):
            check_classification_targets(y)
            data = _data(X, y, task="classes")
        else:
            data = _data(X, no_label=True)
        self.model_ = api.quantize(data, **options)
        self.labels_ = self.model_.predict(X)
        self.inertia_ = self.model_.report["distortion"] * len(self.labels_)
        preprocessing, centres = self.model_.preprocessing, self.model_.centres.centres
        self.cluster_centers_ = _in_columns(preprocessing, centres) if preprocessing.invertible else centres
        self._n_features_out = len(centres)
        return self

    def predict(self, X: Any) -> Array:
        """The number of each row's nearest prototype."""
        X = self._checked(X, reset=False)
        with pool.budget(self.threads):
            return self.model_.predict(X)

    def transform(self, X: Any) -> Array:
        X = self._checked(X, reset=False)
        with pool.budget(self.threads):
            squares = squared_distances(self.model_.transform(X), self.model_.centres.centres)
        return np.sqrt(squares, dtype=np.float64) * self.model_.preprocessing.magnitude

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the summed squared distance to the nearest prototype."""
        return -float(np.square(self.transform(X).min(1)).sum())
