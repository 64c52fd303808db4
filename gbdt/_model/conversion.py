"""The methods of `Model` that export it. They import the exporters on first use."""

from functools import cached_property
from typing import Any

import numpy as np

from gbdt._data import (
    Array,
)
from gbdt._model.base import BaseModel
from gbdt._runtime import PathLike, write_atomically


class ConversionMethods(BaseModel):
    def to_json(self) -> str:
        """Export the complete model as JSON. `gbdt.load` does not read this format."""
        from gbdt._export import export_json

        return export_json(self._to_graph())

    def to_onnx(self, path: PathLike | None = None) -> Any:
        """Export the model as an `onnx.ModelProto`, and write it to `path` unless that is None."""
        from gbdt._export import export_onnx

        exported = export_onnx(self._to_graph())
        if path is not None:
            write_atomically(path, exported.SerializeToString())
        return exported

    def to_lightgbm(self, path: PathLike | None = None, *, raw_scores: bool = False) -> str:
        """Export the model in LightGBM's text format.

        Raises ValueError if the model has a node or a link that the format lacks. A booster that is
        trained with `derived_features=False` and `text_features=[]` has no such node.

        Parameters
        ----------
        path : str or path-like, optional
            The file to write.
        raw_scores : bool, default=False
            Whether to omit the link function, so that the exported model predicts the raw scores.

        Returns
        -------
        str
            The text, which `lightgbm.Booster(model_str=...)` loads.
        """
        from gbdt._export import export_lightgbm

        return _write_text(path, export_lightgbm(self._to_graph(), raw_scores))

    def to_xgboost(self, path: PathLike | None = None, *, raw_scores: bool = False) -> str:
        """Export the model in XGBoost's JSON format, and return the text.

        The parameters and errors are those of `to_lightgbm`. XGBoost rounds its input to float32,
        so a column that needs float64 is also an error. XGBoost requires `path` to end in ".json".
        """
        from gbdt._export import export_xgboost

        if path is not None and str(path).endswith(".ubj"):
            raise ValueError(f"path must end in '.json', since XGBoost parses {path} as UBJSON")
        return _write_text(path, export_xgboost(self._to_graph(), raw_scores))

    def to_table(self) -> dict[str, list[Any]]:
        """Export a row for each split and leaf, as a dict of columns for a data frame."""
        from gbdt._export import export_table

        return export_table(self._to_graph())

    def trees(self) -> list[dict[str, Any]]:
        """Return each tree as a dict of arrays.

        `column`, `slot`, `threshold`, `missing_left`, `gain`, `left` and `right` have an entry for
        each split, starting with the root. A child `c` is a split index or, if negative, the leaf
        `~c`. `value` and `cover` have an entry for each leaf.

        A split whose `slot` differs from its `column` tests a feature derived from that column.
        `left_levels` maps the index of each categorical split to the indices, in `categories`, of
        the categories that go left. The index after the last category represents categories unseen
        in training. The threshold is a rank for an ordered categorical column, and seconds since
        1970 for a timestamp.
        """
        from gbdt._export import make_tree_arrays

        columns = np.array(self._predictor.get_source_columns())
        return [make_tree_arrays(tree, columns) for tree in self._get_tree_graphs()]

    def _get_tree_graphs(self) -> list[dict[str, Any]]:
        return [tree for node in self._predictor.get_nodes() for tree in node.get("trees", [])]

    @cached_property
    def _leaf_values(self) -> list[Array]:
        from gbdt._export import get_leaf_values

        return list(map(get_leaf_values, self._get_tree_graphs()))


def _write_text(path: PathLike | None, text: str) -> str:
    """Writes `text` to `path` unless that is None, and returns it."""
    if path is not None:
        write_atomically(path, text.encode())
    return text
