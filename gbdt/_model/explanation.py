"""SHAP values with the feature values and names that plots need."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gbdt._data import (
    Array,
    get_column_names,
    get_column_values,
)

# The prefix of the metadata entries that store a column's training distribution for SHAP values.
DISTRIBUTION_PREFIX = "distribution."


@dataclass(frozen=True)
class Explanation:
    values: Array  # (n_samples, n_features, n_scores)
    base_values: Array  # (n_samples, n_scores)
    encoded_data: Array  # X as numbers, with indices for categories
    display_data: Array  # the original values of X, as objects
    feature_names: list[str]
    output_names: list[str]

    def to_shap(self) -> Any:
        try:
            import shap
        except ImportError as error:
            raise ImportError(
                "explain requires the shap package: install it, or use shap_values"
            ) from error
        is_multi_output = len(self.output_names) > 1
        return shap.Explanation(
            self.values if is_multi_output else self.values[..., 0],
            self.base_values if is_multi_output else self.base_values[:, 0],
            self.encoded_data,
            self.display_data,
            feature_names=self.feature_names,
            output_names=self.output_names if is_multi_output else None,
        )


def make_display_data(
    X: Any, encoded_data: Array, feature_names: list[str] | None, categories: dict[int, list[Any]]
) -> Array:
    """Returns the values of `X` as objects, in the column order of `encoded_data`."""
    display_data = encoded_data.astype(object)
    if input_names := get_column_names(X):
        input_indices = (
            map(input_names.index, feature_names) if feature_names else range(len(input_names))
        )
        for column, input_index in enumerate(input_indices):
            values = get_column_values(X, input_index)
            display_data[:, column] = (
                np.datetime_as_string(values, "auto") if values.dtype.kind == "M" else values
            )
        return display_data
    for column, column_categories in categories.items():
        category_ids = np.nan_to_num(encoded_data[:, column], nan=-1).astype(np.intp)
        display_data[:, column] = np.array([*column_categories, "(unseen)", np.nan], object)[
            category_ids
        ]
    return display_data
