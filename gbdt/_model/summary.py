"""The text and HTML representations of `Model`."""

from textwrap import indent

import numpy as np

from gbdt._model.attribution import AttributionMethods
from gbdt._model.explanation import DISTRIBUTION_PREFIX
from gbdt._runtime import format_html_table, format_text_table

_MAX_LISTED_COUNT = 10  # of the classes, and of the columns
_MAX_TEXT_LENGTH = 100


class SummaryMethods(AttributionMethods):
    def __repr__(self) -> str:
        fields = {
            "loss": self.metadata.get("loss"),
            "n_features": self.n_features,
            "n_classes": None if self._classes is None else len(self._classes),
            "n_rounds": self.n_rounds,
            "n_trees": self._predictor.tree_count,
        }
        listed = (f"{name}={value!r}" for name, value in fields.items() if value is not None)
        return f"<gbdt.Model {' '.join(listed)}>"

    def __str__(self) -> str:
        tables = self._make_property_rows(), self._make_importance_rows()
        return "gbdt.Model\n" + indent("\n\n".join(map(format_text_table, tables)), "  ")

    def _repr_html_(self) -> str:
        properties = format_html_table(self._make_property_rows(), "gbdt.Model", has_header=False)
        return f"<div>{properties}{format_html_table(self._make_importance_rows())}</div>"

    def _make_property_rows(self) -> list[tuple[str, str]]:
        rows = [("columns", f"{self.n_features:,}"), ("trees", f"{self._predictor.tree_count:,}")]
        if self.n_rounds is not None:
            rows.append(("rounds", f"{self.n_rounds:,}"))
        if self._classes is not None:
            listed = ", ".join(map(repr, self._classes[:_MAX_LISTED_COUNT].tolist()))
            is_truncated = len(self._classes) > _MAX_LISTED_COUNT
            rows.append((f"classes ({len(self._classes):,})", listed + ", ..." * is_truncated))
        if self.takes_offset:
            rows.append(("takes an offset", "yes"))
        rows += (
            item for item in self.metadata.items() if not item[0].startswith(DISTRIBUTION_PREFIX)
        )
        return [(_truncate_text(name), _truncate_text(value)) for name, value in rows]

    def _make_importance_rows(self) -> list[tuple[str, str]]:
        gains, names = self.importances(), self._display_names
        fractions = gains / (gains.sum() or 1)
        columns = np.argsort(-fractions, kind="stable")[:_MAX_LISTED_COUNT]
        rows = [(_truncate_text(names[column]), f"{fractions[column]:.1%}") for column in columns]
        if omitted_count := len(names) - len(columns):
            rows.append((f"and {omitted_count:,} more", ""))
        return [("column", "gain"), *rows]


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + "..."
