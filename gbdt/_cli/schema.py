"""The fields of a model's schema, as in docs/format.md."""

from typing import Any

from gbdt._cli.messages import format_list
from gbdt._model import Model

Field = dict[str, Any]

_TEMPORAL_TYPES = {
    "timestamp": "timestamps",
    "duration": "durations",
    "time_of_day": "times of day",
}


def get_fields(model: Model) -> list[Field]:
    return list(model._predictor.schema.to_graph()["fields"])


def get_categories(field: Field) -> list[Any]:
    """The categories of an unordered column, or those of an ordered one in rank order."""
    ranked = zip(field.get("ranks", []), field.get("ordered_levels", []), strict=True)
    return list(field["levels"]) or [category for _, category in sorted(ranked)]


def is_temporal(field: Field) -> bool:
    return field.get("type") in _TEMPORAL_TYPES


def describe_field(field: Field) -> str:
    if field["text"]:
        return "text"
    if (categories := get_categories(field)) or field["categorical"]:
        noun = "category" if len(categories) == 1 else "categories"
        qualifier = "" if field["categorical"] else "ordered "
        return f"{len(categories):,} {qualifier}{noun}: {format_list(categories, 5)}"
    description = _TEMPORAL_TYPES.get(field.get("type", ""), "numbers")
    return f"{description} ({field['time_zone']})" if field.get("time_zone") else description
