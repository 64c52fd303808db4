"""Converts the conditions of CatBoost's splits, and its target statistics (CTRs).

A CTR is a function of a row's key: a hash of some categorical features, followed by the outcomes of
some numeric or one-hot conditions. For each combination of those outcomes that a tree reaches, the
CTR is a lookup of the categories alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gbdt._data import Array
from gbdt._importers.source_model import index_categories, widen_float32_thresholds

Record = dict[str, Any]

_HASH_MULTIPLIER = np.uint64(0x4906BA494954CB65)
_EMPTY_BUCKET_KEY = 2**64 - 1
_MAX_EXACT_KEY = 2**53  # a joint node stores its keys as float64


class Condition(NamedTuple):
    """True if the slot exceeds `threshold`, or if it has one of `right_codes`."""

    slot: int
    threshold: float
    missing_left: bool = True
    right_codes: tuple[int, ...] | None = None


class _Combination(NamedTuple):
    """The distinct rows of some categorical columns in the training frame."""

    slot: int  # holds the index of a row's combination
    hashes: Array  # for each combination
    row_counts: Array


class CatBoostFeatures:
    """The columns of a model, and the nodes that compute the CTRs of the selected conditions."""

    def __init__(
        self, document: Record, frame: Any, hash_categories: Callable[[list[str]], Array]
    ) -> None:
        info = document["features_info"]
        self._numeric = info.get("float_features", [])
        self._categorical = info.get("categorical_features", [])
        self._ctr_data = document.get("ctr_data", {})
        features = sorted(self._numeric + self._categorical, key=lambda f: f["flat_feature_index"])
        self.column_count = len(features)
        names = [feature.get("feature_id", "") for feature in features]
        is_named = all(names) and names != list(map(str, range(len(names))))
        self.column_names = names if is_named else None
        self.nodes: list[Record] = []
        self.categories: dict[int, list[Any]] = {}
        self._slot_count = len(features)
        self._row_codes: dict[int, Array] = {}
        self._hashes: dict[int, Array] = {}
        self._combinations: dict[tuple[int, ...], _Combination] = {}
        self._conditions: dict[int, Condition] = {}  # by split index, except for CTRs
        self._ctr_slots: dict[tuple[int, tuple[bool, ...]], int] = {}
        self._tables: dict[str, tuple[Array, Array]] = {}
        if self._categorical:
            self._read_categories(frame, hash_categories)
        # Split indices number the numeric borders, then the one-hot values, then the CTR borders.
        self._ctrs = info.get("ctrs", [])
        self._first_ctr_split = sum(len(f.get("borders") or []) for f in self._numeric) + sum(
            len(feature.get("values") or []) for feature in self._categorical
        )
        self._ctr_indices = [i for i, ctr in enumerate(self._ctrs) for _ in ctr["borders"]]
        self._prerequisites = [
            [
                self._read_condition(element)
                for element in ctr["elements"]
                if element["combination_element"] != "cat_feature_value"
            ]
            for ctr in self._ctrs
        ]

    def select_condition(
        self, split: Record, outcomes: dict[Condition, bool]
    ) -> tuple[Condition, bool]:
        """Returns the condition of `split` and False, or an untested prerequisite and True."""
        split_index = split["split_index"]
        if split["split_type"] != "OnlineCtr":
            if split_index not in self._conditions:
                self._conditions[split_index] = self._read_condition(split)
            return self._conditions[split_index], False
        ctr_index = self._ctr_indices[split_index - self._first_ctr_split]
        for condition in self._prerequisites[ctr_index]:
            if condition not in outcomes:
                return condition, True
        key = ctr_index, tuple(outcomes[condition] for condition in self._prerequisites[ctr_index])
        if key not in self._ctr_slots:
            self._ctr_slots[key] = self._add_ctr_lookup(self._ctrs[ctr_index], key[1])
        return Condition(self._ctr_slots[key], float(np.float32(split["border"]))), False

    def _describe_columns(self, columns: tuple[int, ...]) -> str:
        return ", ".join(repr(self.column_names[c] if self.column_names else c) for c in columns)

    def _make_frame_error(self, columns: tuple[int, ...]) -> ValueError:
        return ValueError(
            f"frame lacks categories of {self._describe_columns(columns)} that the model was "
            "trained on: pass all training rows as frame="
        )

    def _read_categories(self, frame: Any, hash_categories: Callable[[list[str]], Array]) -> None:
        columns = tuple(feature["flat_feature_index"] for feature in self._categorical)
        if frame is None:
            raise ValueError(
                "this CatBoost model stores only hashes of the categories of "
                f"{self._describe_columns(columns)}: pass the training rows as frame="
            )
        is_data_frame = hasattr(frame, "iloc")
        table: Any = frame if is_data_frame else np.asarray(frame, object)
        if table.shape[1:] != (self.column_count,) or not len(table):
            raise ValueError(f"frame must have rows with the model's {self.column_count} columns")
        for name, frame_name in zip(
            self.column_names or [], getattr(frame, "columns", []), strict=False
        ):
            if name != str(frame_name):
                raise ValueError(
                    f"frame has the column {frame_name!r} where the model has {name!r}"
                )
        for column in columns:
            values = (table.iloc if is_data_frame else table)[:, column].tolist()
            if not all(isinstance(value, str | int | np.integer) for value in set(values)):
                raise ValueError(
                    f"column {self._describe_columns((column,))} of frame must contain only "
                    "strings and integers, as CatBoost requires of a categorical feature"
                )
            self.categories[column], self._row_codes[column] = index_categories(values)
        texts = sorted({str(c) for categories in self.categories.values() for c in categories})
        hashes = dict(zip(texts, hash_categories(texts).tolist(), strict=True))
        for column, categories in self.categories.items():
            # CatBoost extends the sign of the 32-bit hash.
            column_hashes = np.array([hashes[str(category)] for category in categories])
            self._hashes[column] = column_hashes.astype(np.int32).astype(np.uint64)

    def _read_condition(self, condition: Record) -> Condition:
        """Reads a numeric or one-hot condition, which is a split or an element of a CTR."""
        if "float_feature_index" in condition:
            feature = self._numeric[condition["float_feature_index"]]
            threshold = widen_float32_thresholds(np.array([condition["border"]], np.float32)).item()
            missing_left = feature.get("nan_value_treatment") != "AsTrue"
            return Condition(feature["flat_feature_index"], threshold, missing_left)
        column = self._categorical[condition["cat_feature_index"]]["flat_feature_index"]
        codes = np.flatnonzero(self._hashes[column].astype(np.uint32) == condition["value"] % 2**32)
        if not len(codes):
            raise self._make_frame_error((column,))
        return Condition(column, 0.0, right_codes=tuple(codes.tolist()))

    def _add_node(self, node: Record) -> int:
        """Returns the first output slot of `node`."""
        self.nodes.append(node)
        self._slot_count += node.get("width", 1)
        return int(self._slot_count - node.get("width", 1))

    def _get_combination(self, columns: tuple[int, ...]) -> _Combination:
        if columns in self._combinations:
            return self._combinations[columns]
        radices = [len(self.categories[column]) + 2 for column in columns]
        if np.prod(radices, dtype=np.float64) >= _MAX_EXACT_KEY:
            raise ValueError(
                f"cannot import the combination of {self._describe_columns(columns)}, which has "
                "over 2**53 possible values: train with a lower max_ctr_complexity"
            )
        row_keys = np.ravel_multi_index([self._row_codes[c] + 1 for c in columns], radices)
        keys, row_counts = np.unique(row_keys, return_counts=True)
        hashes = np.zeros(len(keys), np.uint64)
        for column, digits in zip(columns, np.unravel_index(keys, radices), strict=True):
            hashes = _combine_hashes(hashes, self._hashes[column][digits - 1])
        joint_node = {"kind": "joint", "columns": columns, "radices": radices, "keys": keys}
        slot = columns[0] if len(columns) == 1 else self._add_node(joint_node)
        self._combinations[columns] = _Combination(slot, hashes, row_counts)
        return self._combinations[columns]

    def _get_table(self, ctr: Record, columns: tuple[int, ...]) -> tuple[Array, Array]:
        """Returns the ascending keys of `ctr`, and their counts followed by a row of zeros."""
        identifier = ctr["identifier"]
        if identifier not in self._tables:
            data = self._ctr_data[identifier]
            entries = np.array(data["hash_map"], object).reshape(-1, data["hash_stride"])
            keys = np.array(list(map(int, entries[:, 0])), np.uint64)
            order = np.argsort(keys)[: np.count_nonzero(keys != _EMPTY_BUCKET_KEY)]
            known_keys = self._get_combination(columns).hashes
            for _ in range(len(ctr["elements"]) - len(columns)):
                known_keys = _combine_hashes(known_keys[:, None], np.arange(2)).ravel()
            if not np.isin(keys[order], known_keys).all():
                raise self._make_frame_error(columns)
            counts = np.pad(entries[order, 1:].astype(np.float64), ((0, 1), (0, 0)))
            self._tables[identifier] = keys[order], counts
        return self._tables[identifier]

    def _add_ctr_lookup(self, ctr: Record, outcomes: tuple[bool, ...]) -> int:
        columns = tuple(
            self._categorical[element["cat_feature_index"]]["flat_feature_index"]
            for element in ctr["elements"]
            if element["combination_element"] == "cat_feature_value"
        )
        combination = self._get_combination(columns)
        table_keys, counts = self._get_table(ctr, columns)
        keys = combination.hashes
        for outcome in outcomes:
            keys = _combine_hashes(keys, np.array([outcome]))
        rows = np.where(np.isin(keys, table_keys), np.searchsorted(table_keys, keys), -1)
        denominator = self._ctr_data[ctr["identifier"]]["counter_denominator"]
        # A missing value, which CatBoost rejects, gets the value of an unseen category.
        values = _compute_ctr_values(ctr, counts[np.r_[-1, rows, -1]], denominator)
        table = np.column_stack([values, np.pad(combination.row_counts, 1)])
        return self._add_node(
            {"kind": "lookup", "column": combination.slot, "width": 2, "values": table}
        )


def _combine_hashes(hashes: Array, values: Array) -> Array:
    return np.asarray(_HASH_MULTIPLIER * (hashes + _HASH_MULTIPLIER * values.astype(np.uint64)))


def _compute_ctr_values(ctr: Record, counts: Array, counter_denominator: int) -> Array:
    """`counts` has a column for each target bucket, or one count, or a sum and a count."""
    ctr_type, border_index = ctr["ctr_type"], ctr["target_border_idx"]
    if ctr_type == "Borders":
        numerators, totals = counts[:, border_index + 1 :].sum(axis=1), counts.sum(axis=1)
    elif ctr_type == "Buckets":
        numerators, totals = counts[:, border_index], counts.sum(axis=1)
    elif ctr_type in ("Counter", "FeatureFreq"):
        numerators, totals = counts[:, 0], np.full(len(counts), counter_denominator)
    else:
        raise ValueError(f"cannot import a CatBoost model with the CTR type {ctr_type!r}")
    prior_numerator, prior_denominator, shift, scale = (
        np.float32(ctr[key]) for key in ("prior_numerator", "prior_denomerator", "shift", "scale")
    )
    means = (numerators.astype(np.float32) + prior_numerator) / (
        totals.astype(np.float32) + prior_denominator
    )
    return np.asarray((means + shift) * scale)
