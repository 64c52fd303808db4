"""Model-agnostic diagnostics: feature effects, bias and variance, and serving cost."""

from gbdt._inspection.cost import (
    ServingCost,
    measure_model_bytes,
    sample_single_rows,
    serving_cost,
    time_calls,
)
from gbdt._inspection.error_decomposition import BiasVariance, bias_variance
from gbdt._inspection.feature_effects import (
    PartialDependence,
    PermutationImportance,
    partial_dependence,
    permutation_importance,
)

__all__ = [
    "BiasVariance",
    "PartialDependence",
    "PermutationImportance",
    "ServingCost",
    "bias_variance",
    "measure_model_bytes",
    "partial_dependence",
    "permutation_importance",
    "sample_single_rows",
    "serving_cost",
    "time_calls",
]
