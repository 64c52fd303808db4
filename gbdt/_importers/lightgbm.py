"""Imports LightGBM's text format, which stores every number exactly."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt._export import LIGHTGBM_ZERO_THRESHOLD
from gbdt._importers.source_model import (
    CategorySplit,
    SourceModel,
    SourceTree,
    convert_source_model,
    get_frame_categories,
)
from gbdt._model import Model

# For each LightGBM objective, the link and the equivalent gbdt loss, if there is one.
_OBJECTIVES: dict[str, tuple[str, str | None]] = {
    "regression": ("identity", "squared_error"),
    "regression_l1": ("identity", "absolute_error"),
    "huber": ("identity", "huber"),
    "fair": ("identity", None),
    "mape": ("identity", None),
    "quantile": ("identity", "quantile"),
    "poisson": ("exp", "poisson"),
    "gamma": ("exp", "gamma"),
    "tweedie": ("exp", "tweedie"),
    "cross_entropy": ("sigmoid", "cross_entropy"),
    "binary": ("sigmoid", "log_loss"),
    "multiclass": ("softmax", "log_loss"),
    "multiclassova": ("sigmoid", None),
    "lambdarank": ("identity", "lambdarank"),
    "rank_xendcg": ("identity", None),
    "custom": ("identity", "custom"),
}
_ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2  # bits 2 and 3 of a decision type


def from_lightgbm(model: Any, *, frame: Any = None) -> Model:
    """Convert a LightGBM model to a `Model` with the same predictions.

    Parameters
    ----------
    model : lightgbm.Booster, a fitted LightGBM estimator, or the path of a saved model
        After early stopping, the trees up to the best iteration are imported.
    frame : pandas.DataFrame, optional
        The training frame, or an empty slice of it. It supplies what LightGBM does not record: the
        spaces in column names, which columns had a categorical dtype, and the categories of a model
        that was trained on a `Dataset.subset` or a binary Dataset file.

    Returns
    -------
    Model
    """
    text = _read_model_text(model)
    header_text, *tree_blocks = text.partition("\nend of trees")[0].split("\nTree=")
    header = _parse_entries(header_text)
    objective, *options = header.get("objective", "custom").split(" ")
    if objective not in _OBJECTIVES or "sqrt" in options:
        unsupported = "reg_sqrt" if "sqrt" in options else f"the objective {objective!r}"
        raise ValueError(
            f"cannot import a LightGBM model with {unsupported}: its link is not supported"
        )
    link, loss = _OBJECTIVES[objective]
    output_count = int(header["num_tree_per_iteration"])
    labels = _get_class_labels(model, objective, output_count)
    sigmoid_slope = next(
        (
            float(option.removeprefix("sigmoid:"))
            for option in options
            if option.startswith("sigmoid:")
        ),
        1.0,
    )
    averaged_round_count = len(tree_blocks) // output_count if "average_output" in header else 1

    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    declared_columns = _find_declared_categorical_columns(text, ranges)
    category_lists = _read_category_lists(text)
    # For a pandas frame, `category_lists` is a list (possibly empty) and no name is generated.
    is_named = category_lists is not None or names != [f"Column_{j}" for j in range(len(names))]
    if frame is not None:
        column_categories = _match_frame_categories(category_lists, frame, len(names))
        names, is_named = _restore_column_names(names if is_named else [], frame), True
    elif category_lists is not None:
        column_categories = _assign_category_lists(category_lists, ranges, declared_columns)
    elif is_named and declared_columns and not _read_categorical_parameter(text):
        raise ValueError(
            "this LightGBM model does not record the categories of column "
            f"{names[declared_columns[0]]!r}, "
            "as after Dataset.subset or save_binary: pass the training frame as frame="
        )
    else:
        column_categories = {}
    trees = [
        _read_tree(_parse_entries(block), tree_index % output_count, column_categories)
        for tree_index, block in enumerate(tree_blocks)
    ]
    return convert_source_model(
        SourceModel(
            library="LightGBM",
            column_count=len(names),
            feature_names=names if is_named else None,
            trees=trees,
            base_scores=np.zeros(output_count),
            link="two_classes" if labels is not None and output_count == 1 else link,
            loss=loss,
            divisor=max(averaged_round_count, 1) / sigmoid_slope,
            averages_rounds="average_output" in header,
            categories={
                column: column_categories.get(column)
                for column in {*declared_columns, *column_categories}
            },
            code_columns=_find_code_columns(ranges)
            if category_lists is None and frame is None
            else (),
            labels=labels,
        )
    )


def _read_model_text(model: Any) -> str:
    if isinstance(model, str | os.PathLike):
        text = Path(model).read_text("utf-8", errors="replace")
        if not text.startswith("tree\n") or "\nend of trees" not in text:
            raise ValueError(f"{model} is not a complete LightGBM model file")
        return text
    if not hasattr(model, "model_to_string") and not hasattr(type(model), "booster_"):
        raise TypeError(
            f"model must be a LightGBM Booster, estimator or path, not a {type(model).__name__}"
        )
    return str((model.booster_ if hasattr(model, "fit") else model).model_to_string())


def _parse_entries(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _get_class_labels(model: Any, objective: str, output_count: int) -> Array | None:
    if not hasattr(model, "fit"):
        is_classification = objective in ("binary", "multiclass", "multiclassova")
        return np.arange(max(output_count, 2)) if is_classification else None
    if not hasattr(model, "classes_"):
        return None
    if _OBJECTIVES[objective][0] not in ("sigmoid", "softmax"):
        raise ValueError(
            f"cannot import a LightGBM classifier with the objective {objective!r}, which gives "
            "no probabilities: import its booster_ for the scores"
        )
    if len(model.classes_) != max(output_count, 2):
        raise ValueError(f"cannot import a LightGBM classifier of the classes {model.classes_}")
    return np.asarray(model.classes_)


def _restore_column_names(names: list[str], frame: Any) -> list[str]:
    """The column names of `frame`. LightGBM stores them with spaces replaced by underscores."""
    originals = [str(name) for name in frame.columns]
    for name, original in zip(names, originals, strict=False):
        if name != original.replace(" ", "_"):
            raise ValueError(f"frame has the column {original!r} where the model has {name!r}")
    return originals


def _read_categorical_parameter(text: str) -> set[int]:
    """The columns in `categorical_feature`. Empty if the Dataset was derived from another."""
    match = re.search(r"^\[categorical_feature: ([\d,]+)\]$", text, re.MULTILINE)
    return set(map(int, match[1].split(","))) if match else set()


def _find_declared_categorical_columns(text: str, ranges: list[str]) -> list[int]:
    """Each of `ranges` is `[low:high]`, a list of category codes, or `none` if unused."""
    parameter_columns = _read_categorical_parameter(text)
    return [
        column
        for column, values in enumerate(ranges)
        if (column in parameter_columns if values == "none" else not values.startswith("["))
    ]


def _read_category_lists(text: str) -> list[list[Any]] | None:
    """The categories of each pandas categorical column in order, or None if none are recorded."""
    _, marker, last_line = text.rpartition("\npandas_categorical:")
    return json.loads(last_line) if marker else None


def _match_frame_categories(
    category_lists: list[list[Any]] | None, frame: Any, column_count: int
) -> dict[int, list[Any]]:
    categories = get_frame_categories(frame, column_count)
    if category_lists is None:
        return categories
    if len(categories) != len(category_lists):
        raise ValueError(
            f"frame has {len(categories)} categorical columns, "
            f"but the model had {len(category_lists)}"
        )
    return dict(zip(categories, category_lists, strict=True))


def _assign_category_lists(
    category_lists: list[list[Any]], ranges: list[str], declared_columns: list[int]
) -> dict[int, list[Any]]:
    """Infer the column of each category list, which the file does not record.

    These columns may differ from `declared_columns`: an ordered categorical is split as a number,
    and a declared column may have contained integers. `declared_columns` is therefore used only if
    a wrong assignment cannot silently change a prediction.
    """
    columns = range(len(ranges))
    earliest = _assign_columns_greedily(category_lists, columns, ranges)
    latest = _assign_columns_greedily(category_lists[::-1], columns[::-1], ranges)[::-1]
    if len(earliest) == len(category_lists):
        ambiguous_lists = [
            categories
            for categories, first, last in zip(category_lists, earliest, latest, strict=True)
            if first != last
        ]
        if not ambiguous_lists:
            return dict(zip(earliest, category_lists, strict=True))
        declared_columns_fit = (
            len(declared_columns) == len(category_lists)
            and _assign_columns_greedily(category_lists, declared_columns, ranges)
            == declared_columns
        )
        if declared_columns_fit and all(map(_is_safe_on_wrong_column, ambiguous_lists)):
            return dict(zip(declared_columns, category_lists, strict=True))
    raise ValueError(
        "this LightGBM model does not record which columns were pandas categoricals: "
        "pass the training frame as frame="
    )


def _is_safe_on_wrong_column(categories: list[Any]) -> bool:
    """Strings make `predict` raise for a numeric column, and 0, 1, ... equal their codes."""
    are_strings = all(isinstance(category, str) for category in categories)
    return are_strings or categories == list(range(len(categories)))


def _find_code_columns(ranges: list[str]) -> list[int]:
    """The columns whose training values could have been category codes."""
    return [
        column
        for column, column_range in enumerate(ranges)
        if column_range != "none" and _could_contain_codes(column_range, np.inf)
    ]


def _could_contain_codes(column_range: str, category_count: float) -> bool:
    range_text = column_range.removeprefix("-1:")  # the code for missing
    values = [] if range_text == "none" else map(float, range_text.strip("[]").split(":"))
    return all(value.is_integer() and 0 <= value < category_count for value in values)


def _assign_columns_greedily(
    category_lists: list[list[Any]], columns: Sequence[int], ranges: list[str]
) -> list[int]:
    """Greedily assign each category list to the next column whose values could be its codes."""
    assigned_columns: list[int] = []
    for column in columns:
        if len(assigned_columns) < len(category_lists) and _could_contain_codes(
            ranges[column], len(category_lists[len(assigned_columns)])
        ):
            assigned_columns.append(column)
    return assigned_columns


def _read_tree(
    entries: dict[str, str], output: int, column_categories: dict[int, list[Any]]
) -> SourceTree:
    if entries.get("is_linear") == "1":
        raise ValueError(
            "cannot import a LightGBM model with linear_tree: only constant leaves are supported"
        )
    leaf_count = int(entries["num_leaves"])
    split_count = leaf_count - 1

    def read_array(key: str, dtype: type) -> Array:
        return np.array(entries.get(key, "").split(), dtype)

    def read_split_array(key: str, dtype: type) -> Array:
        return np.concatenate([read_array(key, dtype), np.zeros(leaf_count, dtype)])

    def read_leaf_array(key: str) -> Array:
        values = read_array(key, np.float64)  # older versions omit the count of a single-leaf tree
        return np.concatenate([np.zeros(split_count + leaf_count - len(values)), values])

    def read_children(key: str) -> Array:
        child = read_array(key, np.int64)
        return np.concatenate(
            [np.where(child < 0, split_count + ~child, child), np.full(leaf_count, -1)]
        )

    decision = read_split_array("decision_type", np.int64)
    threshold = read_split_array("threshold", np.float64)
    is_categorical = decision & 1 > 0
    default_left = decision & 2 > 0
    missing_type = decision >> 2
    if (missing_type[~is_categorical] == _ZERO_IS_MISSING).any():
        raise ValueError("cannot import a LightGBM model with zero_as_missing: only NaN is missing")
    zero_left = threshold >= 0  # a column without NaN in training treats NaN as 0
    zero_threshold = np.where(
        zero_left, LIGHTGBM_ZERO_THRESHOLD, np.nextafter(-LIGHTGBM_ZERO_THRESHOLD, -1)
    )
    tree = SourceTree(
        left=read_children("left_child"),
        right=read_children("right_child"),
        column=read_split_array("split_feature", np.int64),
        threshold=np.where(np.abs(threshold) <= LIGHTGBM_ZERO_THRESHOLD, zero_threshold, threshold),
        missing_left=np.where(missing_type == _NAN_IS_MISSING, default_left, zero_left)
        & ~is_categorical,
        gain=read_split_array("split_gain", np.float64),
        cover=read_leaf_array("leaf_count"),
        value=read_leaf_array("leaf_value")[:, None],
        first_output=output,
    )

    bounds, words = read_array("cat_boundaries", np.int64), read_array("cat_threshold", np.uint32)
    for node in np.flatnonzero(is_categorical).tolist():
        start, end = bounds[int(threshold[node]) :][:2]
        bits = np.unpackbits(words[start:end].view(np.uint8), bitorder="little")
        tree.category_splits[node] = CategorySplit(np.flatnonzero(bits), go_left=True)
    is_ordered_category = (
        np.isin(tree.column[:split_count], list(column_categories)) & ~is_categorical[:split_count]
    )
    for node in np.flatnonzero(is_ordered_category).tolist():
        left = np.arange(len(column_categories[tree.column[node]])) <= threshold[node]
        tree.category_splits[node] = CategorySplit.from_left_mask(left, tree.missing_left[node])
    return tree
