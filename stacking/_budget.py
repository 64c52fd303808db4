"""Estimates of the time and memory that a stack needs in addition to training base learners."""

from collections.abc import Sequence

from stacking._base_learner import BaseLearner, get_equivalent_model
from stacking._layer_data import LayerData

# The costs of copying a base learner into the merged model and of blending its predictions.
_SECONDS_PER_TREE = 6e-5
_SECONDS_PER_BYTE = 5e-9
_SECONDS_PER_OUTPUT = 1e-4
_SECONDS_PER_PREDICTION = 4e-8
_SECONDS_PER_COLUMN = 2e-7  # to copy the schema

_TEMPORARY_ARRAY_COUNT = 4  # of shape (n_samples, n_outputs), while pooling or blending
_MODEL_COPY_COUNT = 3  # the base learner's model, its graph, and the merged model


def estimate_schema_seconds(layer_data: LayerData) -> float:
    """Estimate the minimum time to build a model with the columns of `layer_data`."""
    return float(_SECONDS_PER_COLUMN * layer_data.X.shape[1])


def estimate_finalization_seconds(
    layer_data: LayerData, base_learners: Sequence[BaseLearner]
) -> float:
    """Estimate the time to blend `base_learners` and merge them into one model."""
    seconds = estimate_schema_seconds(layer_data)
    for base_learner in base_learners:
        models = [
            native for model in base_learner.models if (native := get_equivalent_model(model))
        ]
        seconds += _SECONDS_PER_PREDICTION * base_learner.oof_predictions.size
        if models:
            seconds += _SECONDS_PER_TREE * sum(model._predictor.tree_count for model in models)
            seconds += (
                _SECONDS_PER_BYTE * base_learner.bytes
                + _SECONDS_PER_OUTPUT * base_learner.output_count
            )
    return float(seconds)


def estimate_peak_bytes(
    layer_data: LayerData, base_learners: Sequence[BaseLearner], new_count: int
) -> float:
    """Estimate the memory for `base_learners` and for the predictions of `new_count` more."""
    array_count = len(base_learners) + new_count * (1 + _TEMPORARY_ARRAY_COUNT)
    model_bytes = sum(
        base_learner.bytes for base_learner in base_learners if base_learner.bytes > 0
    )  # which skips NaN
    return (
        8.0 * len(layer_data) * layer_data.output_count * array_count
        + _MODEL_COPY_COUNT * model_bytes
    )
