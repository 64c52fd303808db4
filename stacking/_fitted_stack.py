"""A fitted stack: layers of base learners and their combiner."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gbdt import Model
from gbdt._data import Array
from gbdt._runtime import VersionedState
from stacking._base_learner import BaseLearner, get_class_indices, get_equivalent_model
from stacking._blending import Blend
from stacking._graph_builder import GraphBuilder
from stacking._layer_data import append_meta_features, make_meta_features


class NonNativeLearnerError(Exception):
    """A model file cannot store a base learner. The message gives its name and the reason."""


@dataclass(frozen=True)
class MetaLearner(VersionedState):
    """A combiner that is an arbitrary estimator."""

    base_learners: list[BaseLearner]
    learner: BaseLearner
    passthrough: bool

    def make_input(self, X: Any, learner_outputs: list[Array]) -> Any:
        names = [base_learner.name for base_learner in self.base_learners]
        return (
            append_meta_features(X, names, learner_outputs)
            if self.passthrough
            else make_meta_features(learner_outputs)
        )


@dataclass(frozen=True)
class FittedStack(VersionedState):
    """Each layer reads the columns and the previous layer; `combiner` may read any layer."""

    layers: list[list[BaseLearner]]
    combiner: Blend | MetaLearner

    @property
    def base_learners(self) -> list[BaseLearner]:
        return [base_learner for layer in self.layers for base_learner in layer]

    def get_oof_predictions(self) -> Array:
        """Return the combiner's out-of-fold predictions. Available only during fitting."""
        return (
            self.combiner.get_oof_predictions()
            if isinstance(self.combiner, Blend)
            else self.combiner.learner.oof_predictions
        )

    def predict_base_learners(self, X: Any, n_jobs: int | None) -> list[Array]:
        """Return the predictions of the base learners that `combiner` reads."""
        predictions: dict[BaseLearner, Array] = {}
        table = X
        for layer in self.layers:
            predictions |= {
                base_learner: base_learner.predict(table, n_jobs) for base_learner in layer
            }
            if layer is not self.layers[-1]:
                table = append_meta_features(
                    X,
                    [learner.name for learner in layer],
                    [predictions[learner] for learner in layer],
                )
        return [predictions[base_learner] for base_learner in self.combiner.base_learners]

    def predict(self, X: Any, n_jobs: int | None) -> Array:
        learner_outputs = self.predict_base_learners(X, n_jobs)
        if isinstance(self.combiner, Blend):
            return self.combiner.predict(learner_outputs)
        return self.combiner.learner.predict(self.combiner.make_input(X, learner_outputs), n_jobs)

    def to_model(self, classes: Array | None) -> Model:
        """Merge the stack into one equivalent `Model`, or raise NonNativeLearnerError."""
        first_model = _get_native_models(self.layers[0][0])[0]
        graph = GraphBuilder(first_model._predictor.schema)
        output_slots: dict[BaseLearner, Array] = {}
        previous_slots = np.arange(0)
        for layer in self.layers:
            output_slots |= {
                base_learner: _add_base_learner(graph, base_learner, previous_slots)
                for base_learner in layer
            }
            previous_slots = _get_meta_feature_slots(
                [output_slots[base_learner] for base_learner in layer]
            )
        learner_outputs = [
            output_slots[base_learner] for base_learner in self.combiner.base_learners
        ]
        if isinstance(self.combiner, Blend):
            slots, link = self.combiner.add_to_graph(graph, learner_outputs)
        else:
            slots = _add_base_learner(
                graph,
                self.combiner.learner,
                _get_meta_feature_slots(learner_outputs),
                self.combiner.passthrough,
            )
            link = "identity"
        loss = "squared_error" if classes is None else "log_loss"
        return graph.build_model(slots, link, classes, loss=loss)


def _get_meta_feature_slots(learner_outputs: list[Array]) -> Array:
    return np.asarray(make_meta_features([slots[None] for slots in learner_outputs])[0])


def _get_native_models(base_learner: BaseLearner) -> list[Model]:
    models = [native for model in base_learner.models if (native := get_equivalent_model(model))]
    if len(models) < len(base_learner.models):
        raise NonNativeLearnerError(
            f"{base_learner.name!r}, a {type(base_learner.models[0]).__name__}"
        )
    return models


def _add_base_learner(
    graph: GraphBuilder, base_learner: BaseLearner, extra_slots: Array, with_columns: bool = True
) -> Array:
    """Add the mean of the fold models, which read the columns and then `extra_slots`."""
    models, fold_slots = _get_native_models(base_learner), []
    if with_columns and not (
        all(graph.can_add_model(model, len(extra_slots)) for model in models)
        and graph.has_same_encoding(models[0])
    ):
        raise NonNativeLearnerError(
            f"{base_learner.name!r}, which reads the columns with a different encoding"
        )
    for model in models:
        classes, slots = get_class_indices(model), np.full(base_learner.output_count, -1)
        inputs = np.append(graph.column_slots, extra_slots) if with_columns else extra_slots
        slots[slice(None) if classes is None else classes] = graph.add_model(model, inputs)
        fold_slots.append(slots)
    return graph.add_weighted_sum(fold_slots, 1 / len(fold_slots))
