"""The trained model, which is independent of the estimator that trained it."""

from functools import cached_property
from pathlib import Path
from typing import Self

from gbdt import _core
from gbdt._model.conversion import ConversionMethods
from gbdt._model.summary import SummaryMethods
from gbdt._runtime import PathLike, set_module, write_atomically


@set_module("gbdt")
class Model(SummaryMethods, ConversionMethods):
    """A trained model. It is immutable and thread-safe.

    Get one from a fitted estimator's `model_` attribute, from `gbdt.load`, or from an importer such
    as `gbdt.from_xgboost`.

    Examples
    --------
    >>> import gbdt
    >>> model = gbdt.GBDTRegressor().fit([[0], [1], [2], [3]], [0, 0, 4, 4]).model_
    >>> gbdt.Model.from_bytes(model.to_bytes()).predict([[3]]).round(2)
    array([4.])
    """

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Deserialize a model from the output of `to_bytes`."""
        return cls(_core.Predictor(data))

    def to_bytes(self) -> bytes:
        """Serialize the model. The bytes depend only on the data, the parameters and the seed."""
        return self._predictor.to_bytes()

    def save(self, path: PathLike) -> None:
        """Write the model atomically to the file `path`, which `gbdt.load` reads."""
        write_atomically(path, self.to_bytes())

    def with_metadata(self, **entries: str) -> Self:
        """Return a copy of the model with `entries` added to `metadata`."""
        metadata = self.metadata | entries
        metadata_entries = [{"name": name, "value": str(value)} for name, value in metadata.items()]
        return self._from_graph(self._to_graph() | {"metadata": metadata_entries})

    def compile(self, *, n_jobs: int | None = None) -> Self:
        """Build the prediction engines now instead of on first use, and return this model.

        Call it when a server starts, so that no request waits for an engine. It changes no
        prediction, and the engines are not saved or pickled. `n_jobs` is the number of threads.
        """
        self._predictor.compile(n_jobs)
        _ = self._classes, self._input_check  # the cached properties that prediction reads
        return self

    def __getstate__(self) -> bytes:
        """The model file, whose format version is the state version."""
        return self.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._predictor = _core.Predictor(state)

    @cached_property
    def _single_tree_models(self) -> list[Self]:
        """A separate model for each tree of a forest."""
        graph = self._to_graph()
        *feature_nodes, forest_node, link_node = graph["nodes"]
        models = []
        for tree in forest_node["trees"]:
            tree_node = forest_node | {"trees": [tree], "divisor": 1}
            nodes = [*feature_nodes, tree_node, link_node]
            models.append(self._from_graph(graph | {"nodes": nodes}))
        return models


def load(path: PathLike) -> Model:
    """Load a model from a file that `save` wrote. Loading executes no code from the file.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    Model
        The trained model.
    """
    try:
        return Model.from_bytes(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None
