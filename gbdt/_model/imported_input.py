"""Rejects input columns that an imported model would read differently from its source library."""

from dataclasses import dataclass
from typing import Self

from gbdt import _core

LIBRARY_KEY = "imported_from"
CODE_COLUMNS_KEY = "code_columns"


@dataclass(frozen=True)
class ImportedInputCheck:
    """Rejects two column types whose conversion the source library's model does not record.

    The source library converts a temporal column to ticks of the column's unit, whereas gbdt reads
    seconds. It converts a categorical column in `code_columns` to the codes of its dtype, whereas
    gbdt reads its values.
    """

    library: str
    code_columns: frozenset[int]
    categorical_columns: frozenset[int]
    column_indices: dict[str, int]  # empty if the model has no column names

    @classmethod
    def from_metadata(cls, metadata: dict[str, str], schema: _core.Schema) -> Self | None:
        """Returns None for a model that was not imported."""
        if LIBRARY_KEY not in metadata:
            return None
        import json  # deferred to keep `import gbdt` fast

        return cls(
            metadata[LIBRARY_KEY],
            frozenset(json.loads(metadata.get(CODE_COLUMNS_KEY, "[]"))),
            frozenset(schema.get_categories()),
            {name: index for index, name in enumerate(schema.get_column_names() or [])},
        )

    def check_source(self, source: _core.Source) -> None:
        for typed_column in _core.find_typed_columns(source):
            position, name = typed_column.index, typed_column.name
            matches_by_name = name is not None and self.column_indices
            column = self.column_indices.get(str(name)) if matches_by_name else position
            description = f"column {position if name is None else name!r}"
            if (
                typed_column.is_temporal
                and column is not None
                and column not in self.categorical_columns
            ):
                raise ValueError(
                    f"{description} contains dates, times or durations, but this model from "
                    f"{self.library} does not record their unit: pass the numbers that it was "
                    "trained on, such as the column cast to int64"
                )
            if column in self.code_columns:
                raise ValueError(
                    f"{description} has a categorical type, but this model from {self.library} "
                    "does not record its categories: pass the integer codes, or import it with "
                    "frame="
                )
