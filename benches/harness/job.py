"""The training task that every library receives, and the parameters that they share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from benches.harness.workloads import Task

Array = NDArray[Any]
Predict = Callable[[Array], Array]
Fit = Callable[[Array, Array], Predict]

LEARNING_RATE, MAX_BINS, MIN_SAMPLES_LEAF, L2_REGULARIZATION, MIN_HESSIAN = 0.1, 255, 20, 1.0, 1e-3
_PRE_REFIT_ROW_COUNT = 5000


@dataclass(frozen=True)
class Job:
    task: Task
    class_count: int
    tree_count: int
    leaf_count: int
    thread_count: int
    subsample: float = 1.0  # a value below 1 enables each library's gradient-based sampling
    # Additional parameters by library name. The key "data" holds the arguments of its dataset.
    library_parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    device: str = "cpu"  # "cuda" applies to gbdt, XGBoost, bonsai and hessboost
    # These two apply to gbdt, LightGBM and XGBoost.
    eval_set_count: int = 0  # disjoint subsets of the training rows, evaluated in each round
    refits_leaves: bool = False  # trains on a few rows, and refits the leaves to all of them

    def make_eval_sets(self, X: Array, y: Array) -> dict[str, tuple[Array, Array]]:
        size = len(y) // (self.eval_set_count + 1)
        ranges = (slice(i * size, (i + 1) * size) for i in range(self.eval_set_count))
        return {f"set_{i}": (X[rows], y[rows]) for i, rows in enumerate(ranges)}

    def select_training_rows(self, X: Array, y: Array) -> tuple[Array, Array]:
        return (
            (X[:_PRE_REFIT_ROW_COUNT], y[:_PRE_REFIT_ROW_COUNT]) if self.refits_leaves else (X, y)
        )

    def get_parameters(self, library: str) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.library_parameters.get(library, {}).items()
            if name != "data"
        }

    def get_dataset_arguments(self, library: str) -> dict[str, Any]:
        return dict(self.library_parameters.get(library, {}).get("data", {}))

    def select_by_task(self, binary: str, multiclass: str, regression: str, poisson: str) -> str:
        names = {"binary": binary, "multiclass": multiclass, "regression": regression}
        return names.get(self.task, poisson)

    @property
    def is_classification(self) -> bool:
        return self.task in ("binary", "multiclass")

    @property
    def loss(self) -> str:
        return self.select_by_task("log_loss", "log_loss", "squared_error", "poisson")
