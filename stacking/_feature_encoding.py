"""Feature encoding for the linear model and the MLP, in a form that a model file can store.

Every input is a slot that is clipped, centered and scaled, like a term of a linear node. A numeric
column is used directly and piecewise-linear encoded between its quantiles. A categorical column is
one-hot encoded for its frequent categories, and also target encoded if its cardinality is high. A
timestamp adds its date parts. Text columns are ignored.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gbdt._data import Array, is_sparse, read_encoded_columns, select_subset
from stacking._column_types import derive_date_parts, find_text_columns
from stacking._graph_builder import GraphBuilder
from stacking._layer_data import LayerData
from stacking._outliers import clip_weights
from stacking._sampling import sample_rows

_SAMPLE_ROW_COUNT = 4000
_MAX_COLUMN_COUNT = 1000
_MIN_ROW_COUNT = 1000  # of a sample
_MAX_VALUE_COUNT = 1 << 26
_VALUES_PER_SECOND = 1 << 24  # per second of budget, so that encoding takes a small part of it
_TOTAL_SEGMENT_COUNT = 280  # piecewise-linear segments, over all columns
_MAX_SEGMENT_COUNT = 32  # for a column
_TOTAL_INDICATOR_COUNT = 240
_MAX_INDICATOR_COUNT = 32
_CLIPPED_FRACTION = 0.002  # of each tail
_INNER_FOLD_COUNT = 5
_PRIOR_ROW_COUNT = 10.0


@dataclass(frozen=True)
class NumericTerms:
    """The clipping bounds, center and scale of each numeric input."""

    slots: Array  # indices into the encoder's numeric columns
    lows: Array
    highs: Array
    centers: Array
    scales: Array
    is_segment: Array  # 1 for a piece of the piecewise-linear encoding, and otherwise 0

    def transform(self, values: Array) -> Array:
        terms = np.empty((len(values), len(self.slots)), np.float32)
        for start in range(0, len(values), 1024):
            clipped = np.clip(values[start : start + 1024, self.slots], self.lows, self.highs)
            terms[start : start + 1024] = np.nan_to_num((clipped - self.centers) * self.scales)
        return terms


class FeatureEncoder:
    """The part of the encoding that is independent of the labels, and shared by all folds."""

    def __init__(
        self, layer_data: LayerData, rng: np.random.Generator, seconds: float = np.inf
    ) -> None:
        self._layer_data, self._schema = layer_data, layer_data.schema
        category_counts = {
            column: len(categories) for column, categories in self._schema.get_categories().items()
        }
        columns = self._choose_columns(_sample_indices(len(layer_data), _SAMPLE_ROW_COUNT, rng))
        self._date_parts = derive_date_parts(layer_data.get_dataset(None), layer_data.fields)
        self._numeric_columns = [column for column in columns if column not in category_counts]
        self._category_counts = {
            column: category_counts[column] for column in columns if column in category_counts
        }
        max_value_count = int(
            np.clip(_VALUES_PER_SECOND * 2 ** np.floor(np.log2(seconds)), 1 << 20, _MAX_VALUE_COUNT)
        )
        max_indicator_count = int(
            np.clip(
                _TOTAL_INDICATOR_COUNT // max(len(self._category_counts), 1),
                2,
                _MAX_INDICATOR_COUNT,
            )
        )
        # Each fold has its own target statistics: a table by category, and a column by row.
        statistic_count = layer_data.output_count * (len(layer_data.main_splits) + 1)
        high_cardinality = sorted(
            (count, column)
            for column, count in self._category_counts.items()
            if count > max_indicator_count
        )
        table_value_counts = (
            np.cumsum([count + _MIN_ROW_COUNT for count, _ in high_cardinality]) * statistic_count
        )
        encodable_columns = high_cardinality[: np.searchsorted(table_value_counts, max_value_count)]
        self._target_encoded_columns = sorted(column for _, column in encodable_columns)
        values_per_row = (
            len(columns) + len(self._date_parts) + _TOTAL_SEGMENT_COUNT + _TOTAL_INDICATOR_COUNT
        )
        values_per_row += len(self._target_encoded_columns) * statistic_count
        max_count = max(max_value_count // values_per_row, _MIN_ROW_COUNT)
        self.rows, self.weights = sample_rows(
            layer_data.y, clip_weights(layer_data), layer_data.class_count > 0, max_count, rng
        )
        numbers = np.hstack(
            [self._read_columns(self.rows, self._numeric_columns), self._compute_date_parts()]
        )
        ids = np.nan_to_num(self._read_columns(self.rows, list(self._category_counts)), nan=-1)
        self._category_indices = dict(
            zip(self._category_counts, (ids + 1).astype(np.intp).T, strict=True)
        )
        self._one_hot_tables = {
            column: _make_one_hot_table(indices, category_counts[column], max_indicator_count)
            for column, indices in self._category_indices.items()
        }
        self._terms = _fit_numeric_terms(
            numbers[_sample_indices(len(numbers), 4 * _SAMPLE_ROW_COUNT, rng)]
        )
        indicators = (
            self._one_hot_tables[column][indices]
            for column, indices in self._category_indices.items()
        )
        self._shared_inputs = np.hstack([self._terms.transform(numbers), *indicators])

    @property
    def feature_count(self) -> int:
        return (
            int(self._shared_inputs.shape[1])
            + len(self._target_encoded_columns) * self._layer_data.output_count
        )

    @property
    def segment_indices(self) -> Array:
        """The indices of the inputs that are pieces of a piecewise-linear encoding."""
        return np.flatnonzero(self._terms.is_segment)

    def encode_fold(self, training: Array, rng: np.random.Generator) -> "FoldEncoder":
        """Add out-of-fold target encodings, fitted on `training`, which indexes `self.rows`."""
        layer_data, rows = self._layer_data, self.rows[training]
        if not self._target_encoded_columns:
            return FoldEncoder(self, np.empty((len(self.rows), 0), np.float32), {})
        labels, weights = layer_data.y[rows, None], self.weights[training]
        labels = labels == np.arange(layer_data.class_count) if layer_data.class_count else labels
        labels = labels[:, 1:] if layer_data.class_count == 2 else labels
        labels = (labels - np.average(labels, 0, weights)) / _compute_nonzero_std(labels)
        units = np.arange(len(rows)) if layer_data.groups is None else layer_data.groups[rows]
        inner_folds = rng.integers(_INNER_FOLD_COUNT, size=units.max(initial=0) + 1)[units]
        tables, columns = {}, []
        for column in self._target_encoded_columns:
            indices = self._category_indices[column][training]
            category_count = self._category_counts[column] + 2
            tables[column] = _compute_target_means(indices, labels, weights, category_count)
            columns.append(tables[column][self._category_indices[column]])
            for fold in range(_INNER_FOLD_COUNT):
                fold_means = _compute_target_means(
                    indices, labels, weights * (inner_folds != fold), category_count
                )
                columns[-1][training[inner_folds == fold]] = fold_means[
                    indices[inner_folds == fold]
                ]
        return FoldEncoder(self, np.hstack(columns), tables)

    def _choose_columns(self, rows: Array) -> list[int]:
        """Select the non-text columns; if too many, those least often equal to their median."""
        text_columns = find_text_columns(self._layer_data.fields)
        columns: list[int] = np.delete(np.arange(len(self._schema)), text_columns).tolist()
        if len(columns) <= _MAX_COLUMN_COUNT:
            return columns
        if is_sparse(X := self._layer_data.X):
            counts = np.bincount(X.tocsr().indices, minlength=len(columns))
            return sorted(np.argsort(-counts, kind="stable")[:_MAX_COLUMN_COUNT].tolist())
        values = self._read_columns(
            rows[:: max(len(rows) * len(columns) // _MAX_VALUE_COUNT * 8, 4)], columns
        )
        non_median_counts = (np.nan_to_num(values) != np.median(np.nan_to_num(values), axis=0)).sum(
            axis=0
        )
        return sorted(
            columns[i] for i in np.argsort(-non_median_counts, kind="stable")[:_MAX_COLUMN_COUNT]
        )

    def _compute_date_parts(self) -> Array:
        """Return an array of shape (len(self.rows), len(self._date_parts))."""
        if not self._date_parts:
            return np.empty((len(self.rows), 0))
        graph = GraphBuilder(self._schema)
        model = graph.build_model(graph.add_nodes(self._date_parts), "identity")
        return model.predict(select_subset(self._layer_data.X, self.rows), n_jobs=1).reshape(
            len(self.rows), -1
        )

    def _read_columns(self, rows: Array, columns: list[int]) -> Array:
        table = select_subset(self._layer_data.X, rows)
        return read_encoded_columns(table, columns, self._schema)[0]


@dataclass(frozen=True)
class FoldEncoder:
    encoder: FeatureEncoder
    statistics: Array
    tables: dict[int, Array]

    def get_inputs(self, indices: Array) -> Array:
        return np.hstack([self.encoder._shared_inputs[indices], self.statistics[indices]])

    def add_first_layer(self, graph: GraphBuilder, weights: Array, biases: Array) -> Array:
        """Adds the nodes that compute `inputs @ weights + biases`, and returns their slots."""
        terms = self.encoder._terms
        lookups = [*self.encoder._one_hot_tables.items(), *self.tables.items()]
        lookup_slots = [graph.add_lookup(column, table) for column, table in lookups if table.size]
        date_slots = graph.add_nodes(self.encoder._date_parts)
        numeric_slots = np.append(self.encoder._numeric_columns, date_slots).astype(np.intp)
        slots = np.concatenate([numeric_slots[terms.slots], *lookup_slots])

        def pad(values: Array, fill_value: float) -> Any:
            return np.append(values, np.full(len(slots) - len(values), fill_value))

        bounds = pad(terms.lows, -np.inf), pad(terms.highs, np.inf), pad(terms.centers, 0)
        return graph.add_linear(slots, weights.T * pad(terms.scales, 1), biases, *bounds)


def _sample_indices(count: int, max_count: int, rng: np.random.Generator) -> Array:
    return (
        np.arange(count)
        if count <= max_count
        else np.sort(rng.choice(count, max_count, replace=False))
    )


def _compute_nonzero_std(values: Array) -> Any:
    deviation = values.std(axis=0)
    return np.where(deviation > 0, deviation, 1)


def _fit_numeric_terms(numbers: Array) -> NumericTerms:
    segment_count = min(_TOTAL_SEGMENT_COUNT // max(numbers.shape[1], 1), _MAX_SEGMENT_COUNT)
    entries: list[tuple[float, ...]] = []
    for slot, values in enumerate(numbers.T):
        if np.isnan(values).any():
            entries.append((slot, 0, 0, -1, 1, False))  # 1 if present
        finite = np.sort(values[np.abs(values) < 1e150])
        if len(finite) == 0 or finite[0] == finite[-1]:
            continue
        ranks = np.linspace(_CLIPPED_FRACTION, 1 - _CLIPPED_FRACTION, max(segment_count, 1) + 1) * (
            len(finite) - 1
        )
        knots = np.unique(finite[ranks.round().astype(np.intp)])
        knots = knots if len(knots) > 1 else finite[[0, -1]]
        segments = list(pairwise(knots)) if len(knots) > 2 else []
        for low, high in [(knots[0], knots[-1]), *segments]:
            fractions = (np.clip(finite, low, high) - low) / (high - low)
            is_full_range = high - low == knots[-1] - knots[0]
            std = (
                max(fractions.std(), 0.1) if is_full_range else 1
            )  # so that a rare value is no outlier
            if high - low > 1e-150:
                entries.append(
                    (
                        slot,
                        low,
                        high,
                        low + fractions.mean() * (high - low),
                        1 / (std * (high - low)),
                        not is_full_range,
                    )
                )
    slots, *rest = np.array(entries, np.float64).reshape(-1, 6).T
    return NumericTerms(slots.astype(np.intp), *rest)


def _make_one_hot_table(indices: Array, category_count: int, max_indicator_count: int) -> Array:
    """Return a one-hot lookup table for the `max_indicator_count` most frequent categories."""
    counts = np.bincount(indices, minlength=category_count + 2)
    frequent = np.argsort(-counts, kind="stable")[
        : min(max_indicator_count, np.count_nonzero(counts > 2))
    ]
    table = np.zeros((category_count + 2, len(frequent)), np.float32)
    table[frequent, np.arange(len(frequent))] = 1
    return table


def _compute_target_means(
    indices: Array, labels: Array, weights: Array, category_count: int
) -> Array:
    """Return the smoothed target encoding of each category."""
    sums = np.column_stack(
        [np.bincount(indices, target * weights, category_count) for target in labels.T]
    )
    totals = np.bincount(indices, weights, category_count) + _PRIOR_ROW_COUNT
    return np.asarray(2 * sums / totals[:, None], np.float32)
