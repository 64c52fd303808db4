"""Logs and saves estimators in MLflow's scikit-learn flavor. Requires MLflow and skops.

That flavor serializes with skops, which loads only the types that the caller lists as trusted.
These functions list the types that belong to this project, as `mlflow.lightgbm` does for LightGBM.
"""

from typing import Any

import mlflow.sklearn
import skops.io

__all__ = ["get_trusted_types", "log_model", "save_model"]

_PACKAGE_NAMES = "gbdt", "bagging", "stacking"
# The other types that the estimators create for their own state, and that skops does not trust.
_STATE_TYPES = frozenset(
    {
        "builtins.range",
        "numpy.dtype",
        "sklearn.utils._bunch.Bunch",
    }
)


def get_trusted_types(estimator: Any) -> list[str]:
    """Return the `skops_trusted_types` that this project's part of `estimator` requires.

    `estimator` may also be a pipeline or a search that contains this project's estimators. The list
    omits other types that skops does not trust, such as a custom loss function.
    """
    untrusted_types = skops.io.get_untrusted_types(data=skops.io.dumps(estimator))
    return [
        name
        for name in untrusted_types
        if name.partition(".")[0] in _PACKAGE_NAMES or name in _STATE_TYPES
    ]


def log_model(estimator: Any, name: str | None = None, **options: Any) -> Any:
    """Log `estimator` to the active run, and return MLflow's `ModelInfo`.

    `options` are passed to `mlflow.sklearn.log_model`. `mlflow.sklearn.load_model` and
    `mlflow.pyfunc.load_model` load the result.
    """
    return mlflow.sklearn.log_model(estimator, name=name, **_add_trusted_types(estimator, options))


def save_model(estimator: Any, path: Any, **options: Any) -> None:
    """Save `estimator` to the directory `path`, with `options` for `mlflow.sklearn.save_model`."""
    mlflow.sklearn.save_model(estimator, path, **_add_trusted_types(estimator, options))


def _add_trusted_types(estimator: Any, options: dict[str, Any]) -> dict[str, Any]:
    if options.get("serialization_format") not in (None, "skops"):
        return options
    trusted_types = {*get_trusted_types(estimator), *(options.get("skops_trusted_types") or [])}
    return options | {"skops_trusted_types": sorted(trusted_types)}
