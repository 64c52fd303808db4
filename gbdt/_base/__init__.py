"""Base classes, input validation and parallel fitting for the scikit-learn estimators."""

from gbdt._base.declaration import estimator_dataclass
from gbdt._base.ensemble import (
    check_estimator_type,
    clone_with_seeds,
    find_nested_parameters,
    fit_base_estimator,
    inherit_input_tags,
    normalize_sample_weight,
    predict_aligned_proba,
    predict_votes,
    raise_save_unsupported,
    supports_sample_weight,
)
from gbdt._base.estimator import Estimator, NativeEstimator, check_target_present, resolve_seed
from gbdt._base.parallel import (
    fit_in_parallel,
    get_remote_backend,
    limit_native_threads,
    resolve_worker_count,
)
from gbdt._base.shap_mixin import ShapMixin
from gbdt._base.validation import (
    DATASET_PARAMETERS,
    check_ensemble_table,
    check_table,
    match_columns,
    record_columns,
    select_columns,
)

__all__ = [
    "DATASET_PARAMETERS",
    "Estimator",
    "NativeEstimator",
    "ShapMixin",
    "check_ensemble_table",
    "check_estimator_type",
    "check_table",
    "check_target_present",
    "clone_with_seeds",
    "estimator_dataclass",
    "find_nested_parameters",
    "fit_base_estimator",
    "fit_in_parallel",
    "get_remote_backend",
    "inherit_input_tags",
    "limit_native_threads",
    "match_columns",
    "normalize_sample_weight",
    "predict_aligned_proba",
    "predict_votes",
    "raise_save_unsupported",
    "record_columns",
    "resolve_seed",
    "resolve_worker_count",
    "select_columns",
    "supports_sample_weight",
]
