"""Column names and category codes, as LightGBM and XGBoost read them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbdt._data import Array

# The limits on integer categories that are their own codes. A model with column names lists every
# code, and both libraries read a code as a float32.
_MAX_LISTED_CODE = 1 << 17
_MAX_CODE = (1 << 24) - 1


@dataclass(frozen=True)
class CategoryCodes:
    """The integer codes of a categorical or ordered column."""

    categories: list[Any]  # in the order of the model's category IDs
    codes: Array  # parallel to `categories`, ascending
    is_identity: bool  # whether each category equals its code

    @property
    def code_count(self) -> int:
        """One more than the largest code. It is also the code of an unseen category."""
        return int(self.codes[-1]) + 1 if len(self.codes) else 0

    def get_categories_by_code(self) -> list[Any]:
        return list(range(self.code_count)) if self.is_identity else self.categories


def assign_category_codes(schema: dict[str, Any], library: str) -> dict[int, CategoryCodes]:
    """Returns the codes of each categorical or ordered column, by column index."""
    max_code = _MAX_LISTED_CODE if schema["named"] else _MAX_CODE
    column_codes = {}
    for column, field in enumerate(schema["fields"]):
        if not field["categorical"] and not field["ordered_levels"]:
            continue
        categories = field["levels"] if field["categorical"] else field["ordered_levels"]
        invalid_codes = [
            category
            for category in categories
            if not (isinstance(category, int) and 0 <= category <= max_code)
        ]
        has_strings = any(isinstance(category, str) for category in categories)
        if invalid_codes and not schema["named"] and not has_strings:
            raise ValueError(
                f"cannot export to {library}: column {column} has the category {invalid_codes[0]}, "
                f"but {library} reads the categories in an array as integers in [0, {max_code}]. "
                "Encode the column, or train on a data frame"
            )
        codes = np.arange(len(categories)) if invalid_codes else np.array(categories, np.int64)
        column_codes[column] = CategoryCodes(categories, codes, is_identity=not invalid_codes)
    return column_codes


def sanitize_column_names(names: list[str], forbidden_pattern: str) -> list[str]:
    """Replaces each forbidden character with "_", and appends "_" to avoid duplicates."""
    sanitized_names, used_names = [], set(names)
    for name in names:
        sanitized = re.sub(forbidden_pattern, "_", name) or "_"
        while sanitized != name and sanitized in used_names:
            sanitized += "_"
        used_names.add(sanitized)
        sanitized_names.append(sanitized)
    return sanitized_names
