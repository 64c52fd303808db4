"""The training data of one layer of a stack: rows, labels and cross-validation splits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from gbdt import Dataset, _core
from gbdt._data import (
    Array,
    TrainingInput,
    append_columns,
    find_duplicate_groups,
    make_cv_splits,
    select_subset,
)
from gbdt._runtime import to_builtin
from stacking._column_types import Field, find_text_columns, get_fields

Split = tuple[Array, Array]  # training and validation row indices

_MAX_FOLD_COUNT = 50
_DEFAULT_FOLD_COUNT = 5
_MAX_HOLDOUT_FRACTION = 0.5


@dataclass
class LayerData:
    X: Any
    y: Array  # class indices, for classification
    weights: Array  # positive
    groups: Array | None
    class_count: int  # 0 for regression
    cv: Any
    repeat_count: int
    seed: int
    splits: list[Split] = field(default_factory=list)
    binning_parameters: dict[str, Any] = field(default_factory=dict)  # passed to Dataset
    # A larger table and the indices of X's rows in it. Binning it gives all layers one schema.
    parent_table: tuple[Any, Array] | None = None
    _dataset_cache: dict[Any, Dataset] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def output_count(self) -> int:
        """The number of values that a base learner predicts per row."""
        return self.class_count or 1

    @property
    def main_splits(self) -> list[Split]:
        """The splits whose training sets are large enough for their models to be averaged."""
        max_row_count = max((len(training) for training, _ in self.splits), default=0)
        return [split for split in self.splits if _core.is_main_split(len(split[0]), max_row_count)]

    @property
    def has_untrained_rows(self) -> bool:
        """Whether some row is in the training set of none of `main_splits`."""
        is_trained = np.zeros(len(self), bool)
        for training, _ in self.main_splits:
            is_trained[training] = True
        return not is_trained.all()

    @property
    def is_exchangeable(self) -> bool:
        """False if the held-out rows may have drifted from the training rows, as in a series.

        The fold models' bias then does not apply to models that were refitted on all the rows.
        """
        return is_random_cv(self.cv) or not self.has_untrained_rows

    def get_dataset(self, n_jobs: int | None, **parameters: Any) -> Dataset:
        """Return a cached `Dataset`. Non-'auto' `parameters` override `binning_parameters`."""
        parameters = {
            k: to_builtin(value) for k, value in parameters.items() if str(value) != "auto"
        }
        if (key := repr(parameters)) not in self._dataset_cache:
            table, rows = self.parent_table or (self.X, None)
            dataset = Dataset(table, **self.binning_parameters | parameters, n_jobs=n_jobs)
            self._dataset_cache[key] = dataset if rows is None else dataset[rows]
        return self._dataset_cache[key]

    @property
    def schema(self) -> _core.Schema:
        return self.get_dataset(None)._full_dataset.schema

    @cached_property
    def fields(self) -> list[Field]:
        return get_fields(self.X, self.schema)

    def group_duplicates(self, n_jobs: int | None) -> None:
        """Redraws the splits with each row's duplicates in its fold, unless the user chose them."""
        if self.groups is not None or not is_random_cv(self.cv):
            return
        table = next(iter(self._dataset_cache.values()), self.X)
        self.groups = find_duplicate_groups(
            table, self.y, self.weights, is_classification=self.class_count > 0, n_jobs=n_jobs
        )
        if self.groups is not None:
            self.splits = self.generate_splits()

    def align_splits(self, has_prediction: Array) -> None:
        """If a base learner predicted only a holdout, replace `splits` with that holdout.

        The blend is fitted to the rows that every base learner predicts.
        """
        if has_prediction.mean() < _MAX_HOLDOUT_FRACTION:
            self.splits = [(np.flatnonzero(~has_prediction), np.flatnonzero(has_prediction))]

    def compute_loss(self, predicted: Array, rows: Array | None = None) -> float:
        """Log loss, or the root of the mean squared error, over the rows that are not NaN."""
        has_prediction = ~np.isnan(predicted[:, 0])
        rows = np.flatnonzero(has_prediction) if rows is None else rows[has_prediction]
        y, weights, predicted = self.y[rows], self.weights[rows], predicted[has_prediction]
        if not self.class_count:
            return math.sqrt(np.average((predicted[:, 0] - y) ** 2, weights=weights))
        probabilities = np.maximum(predicted[np.arange(len(y)), y], _core.MIN_PROBABILITY)
        return float(np.average(-np.log(probabilities), weights=weights))

    def pool_predictions(self, splits: Sequence[Split], predictions: Sequence[Array]) -> Array:
        """Average each row's validation predictions. NaN for a row in no validation set."""
        sums, counts = np.zeros((len(self), self.output_count)), np.zeros((len(self), 1))
        for (_, validation), predicted in zip(splits, predictions, strict=True):
            sums[validation] += predicted
            counts[validation] += 1
        return sums / np.where(counts > 0, counts, np.nan)

    def select_rows(self, rows: Array) -> Self:
        """Select `rows`, which must be ascending, and drop the splits that become empty."""
        new_indices = np.full(len(self), -1)
        new_indices[rows] = np.arange(len(rows))
        remapped_splits = (
            [new_indices[indices][new_indices[indices] >= 0] for indices in split]
            for split in self.splits
        )
        table, table_rows = self.parent_table or (self.X, np.arange(len(self)))
        groups = None
        if self.groups is not None:
            groups = np.unique(self.groups[rows], return_inverse=True)[1]
        subset = replace(
            self,
            X=select_subset(self.X, rows),
            y=self.y[rows],
            weights=self.weights[rows],
            groups=groups,
            splits=[
                (training, validation)
                for training, validation in remapped_splits
                if len(training) and len(validation)
            ],
            parent_table=None if len(rows) == table.shape[0] else (table, table_rows[rows]),
            _dataset_cache={},
        )
        if not subset.splits and is_random_cv(self.cv) and len(rows) > 1:
            subset.splits = replace(subset, cv=_DEFAULT_FOLD_COUNT).generate_splits()
        return subset

    def make_next_layer(
        self, names: Sequence[str], oof_predictions: Sequence[Array]
    ) -> tuple[Self, Array]:
        """Return the next layer's data and its rows: those with all out-of-fold predictions."""
        rows = np.flatnonzero(~np.isnan(sum(outputs[:, 0] for outputs in oof_predictions)))
        subset = self.select_rows(rows)
        table, table_rows = self.parent_table or (self.X, np.arange(len(self)))
        oof_predictions = [
            scatter_rows(predictions, table_rows, table.shape[0]) for predictions in oof_predictions
        ]
        table = append_meta_features(table, names, oof_predictions)
        subset.X = select_subset(table, table_rows[rows])
        subset.parent_table = None if subset.parent_table is None else (table, table_rows[rows])
        subset.binning_parameters = dict(self.binning_parameters)
        # Indices replace masks, which would be too short for the added columns.
        if str(self.binning_parameters.get("categorical_features", "auto")) != "auto":
            subset.binning_parameters["categorical_features"] = list(self.schema.get_categories())
        if str(self.binning_parameters.get("text_features", "auto")) != "auto":
            subset.binning_parameters["text_features"] = find_text_columns(self.fields)
        return subset, rows

    def strip_caches(self) -> Self:
        """Return a copy without caches, to send to another process."""
        return replace(self, cv=[], parent_table=None, _dataset_cache={})

    def generate_splits(self) -> list[Split]:
        """Generate stratified or grouped splits. A class's only row is never held out."""
        cv = self.cv or _DEFAULT_FOLD_COUNT
        objective = _core.Objective(self.make_training_input(self.y, self.weights, self.groups), {})
        seeds = (
            np.random.SeedSequence(self.seed).generate_state(self.repeat_count, np.uint64).tolist()
        )
        if isinstance(cv, Integral):
            splits = [split for seed in seeds for split in objective.make_cv_splits(int(cv), seed)]
        else:
            splits = [objective.make_holdout_split(cv, seed) for seed in seeds]
        return [
            (training.astype(np.intp), validation.astype(np.intp))
            for training, validation in splits
        ]

    def make_training_input(self, y: Array, weights: Array, groups: Array | None) -> TrainingInput:
        task = _core.Task.classification if self.class_count else _core.Task.regression
        return TrainingInput(
            None, task, y, class_count=self.class_count, weights=weights, group_ids=groups
        )


def make_layer_data(full_data: LayerData) -> tuple[LayerData, Array]:
    """Drop the rows of weight 0 and split the rest. Return the data and the kept row indices."""
    cv, rows = full_data.cv, np.flatnonzero(full_data.weights)
    if isinstance(cv, str):
        raise ValueError(
            f"cv={cv!r} is not supported. To stack models that are already fitted, wrap each in "
            "sklearn.frozen.FrozenEstimator, and fit the stack on rows that they have not seen"
        )
    if isinstance(cv, Real) and not (
        2 <= int(cv) <= _MAX_FOLD_COUNT if isinstance(cv, Integral) else 0 < float(cv) < 1
    ):
        raise ValueError(
            f"cv must be 2 to {_MAX_FOLD_COUNT} folds, or a fraction in (0, 1), not {cv!r}"
        )
    if full_data.repeat_count > 1 and not is_random_cv(cv):
        raise ValueError("n_repeats needs cv to be a number: a splitter repeats by itself")
    layer_data = replace(full_data, cv=[]).select_rows(rows)
    layer_data.cv = cv if is_random_cv(cv) else []
    layer_data.parent_table = None  # rows of weight 0 must not affect the schema
    if is_random_cv(cv):
        layer_data.splits = layer_data.generate_splits()
    else:
        splits = make_cv_splits(
            cv,
            full_data.X,
            full_data.make_training_input(full_data.y, full_data.weights, full_data.groups),
            None,
        )
        layer_data.splits = [
            (training.astype(np.intp), validation.astype(np.intp))
            for training, validation in splits
            if len(training) and len(validation)
        ]
    if not layer_data.splits:
        unit = "row" if full_data.groups is None else "one of the groups"
        raise ValueError(f"n_samples={len(rows)}, and no {unit} can be held out to stack on")
    return layer_data, rows


def scatter_rows(values: Array, rows: Array, row_count: int) -> Array:
    """An array of `row_count` rows, with `values` at `rows` and NaN elsewhere."""
    scattered = np.full((row_count, values.shape[1]), np.nan)
    scattered[rows] = values
    return scattered


def is_random_cv(cv: Any) -> bool:
    return cv is None or isinstance(cv, Real)


def make_meta_features(learner_outputs: Sequence[Array]) -> Array:
    """Concatenate the base learners' predictions, keeping one column for two classes."""
    return np.hstack(
        [outputs[:, 1:] if outputs.shape[1] == 2 else outputs for outputs in learner_outputs]
    )


def make_meta_feature_names(names: Sequence[str], output_count: int) -> list[str]:
    return [
        f"{name}_{k}" if output_count > 2 else name
        for name in names
        for k in range(output_count if output_count > 2 else 1)
    ]


def append_meta_features(X: Any, names: Sequence[str], learner_outputs: Sequence[Array]) -> Any:
    return append_columns(
        X,
        make_meta_features(learner_outputs),
        make_meta_feature_names(names, learner_outputs[0].shape[1]),
    )
