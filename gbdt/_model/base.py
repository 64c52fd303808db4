"""The state and the properties of `Model`, on which its other base classes build."""

from functools import cached_property
from typing import Any, Self

from gbdt import _core
from gbdt._data import (
    Array,
    deserialize_classes,
    get_raw_table,
    make_column_names,
    make_source,
)
from gbdt._model.imported_input import ImportedInputCheck


class BaseModel:
    def __init__(self, predictor: _core.Predictor) -> None:
        self._predictor = predictor

    @property
    def n_features(self) -> int:
        """The number of input columns."""
        return len(self._predictor.schema)

    @property
    def feature_names(self) -> list[str] | None:
        """The column names, or None if the training table had none."""
        return self._predictor.schema.get_column_names()

    @property
    def categories(self) -> dict[int, list[Any]]:
        """The categories of each categorical column, by column index."""
        return self._predictor.schema.get_categories()

    @property
    def classes(self) -> Array | None:
        """The class labels in the column order of `predict_proba`, or None if not a classifier."""
        return None if self._classes is None else self._classes.copy()

    @property
    def multi_label(self) -> bool:
        """Whether `classes` are independent binary labels instead of mutually exclusive."""
        return bool(self._graph_outline["classes"]["independent"])

    @property
    def takes_offset(self) -> bool:
        """Whether the model was fitted with an `offset`, and therefore requires one to predict."""
        return bool(self._graph_outline["nodes"][-1]["takes_offset"])

    @property
    def metadata(self) -> dict[str, str]:
        """Key-value pairs saved with the model, such as its loss, that prediction does not use."""
        return {entry["name"]: entry["value"] for entry in self._graph_outline["metadata"]}

    @property
    def _display_names(self) -> list[str]:
        """A name for each column, whether or not the training table had names."""
        return make_column_names(self.feature_names, self.n_features)

    @classmethod
    def _from_graph(cls, graph: dict[str, Any]) -> Self:
        return cls(_core.Predictor(graph))

    def _to_graph(self) -> dict[str, Any]:
        """Returns the fields of the model file as dictionaries, lists and arrays."""
        return self._predictor.to_graph()

    @cached_property
    def _graph_outline(self) -> dict[str, Any]:
        """The model graph without its columns, and with only its last node."""
        return self._predictor.get_graph_outline()

    @cached_property
    def _classes(self) -> Array | None:
        classes = self._graph_outline["classes"]
        return deserialize_classes(classes) if classes["labels"] else None

    @cached_property
    def _input_check(self) -> ImportedInputCheck | None:
        return ImportedInputCheck.from_metadata(self.metadata, self._predictor.schema)

    def _make_source(self, X: Any, n_jobs: int | None) -> _core.Source:
        source = make_source(get_raw_table(X), self._predictor.schema, n_jobs)
        if self._input_check is not None:
            self._input_check.check_source(source)
        return source

    @property
    def _score_names(self) -> list[str]:
        """A name for each raw score. A binary classifier's score is named for the second class."""
        score_count = len(self._graph_outline["nodes"][-1]["inputs"])
        classes = self._classes
        labels = range(score_count) if classes is None else classes[-score_count:].tolist()
        return list(map(str, labels))
