"""LightGBM's leaf refit.

`gbdt.refit_leaves` refits the base scores separately. In LightGBM they belong to the first
iteration, whose leaves then take a full Newton step, so the result is closer to the new labels.
"""

import numpy as np

from gbdt import _core
from gbdt._data import Array
from gbdt._model import Model
from gbdt.compat._shared.config import TrainingConfig
from gbdt.compat._shared.custom_loss import IterationLoss
from gbdt.compat._shared.data import LabeledData


def refit_model(
    model: Model, config: TrainingConfig, data: LabeledData, leaves: Array, decay: float
) -> Model:
    """`leaves` has the leaf index of each row of `data` in each tree."""
    training, loss_name = config.make_training_input(data)
    weights = np.ones(len(leaves)) if training.weights is None else training.weights
    training.weights, objective = None, None
    if loss_name != "custom":
        objective = _core.Objective(training, config.loss_parameters | {"loss": loss_name})
    loss = IterationLoss(config, data, None, objective)
    offsets = data._get_offsets(config.output_count)
    scores = np.zeros((len(leaves), config.output_count)) if offsets is None else offsets.copy()
    has_base_scores = config.base_scores is None or config.base_scores.any()
    parameters, graph = config.parameters, model._to_graph()
    ensemble = graph["nodes"][-2]
    for index, tree in enumerate(ensemble["trees"]):
        iteration, output = divmod(index, config.output_count)
        if output == 0:
            loss.start_iteration()
        gradient_sums, hessian_sums = (
            np.bincount(leaves[:, index], weights * values[:, output], len(tree["value"]))
            for values in loss(training.labels, scores)
        )
        magnitudes = np.maximum(np.abs(gradient_sums) - parameters["l1_regularization"], 0)
        magnitudes /= config.hessian_factor * hessian_sums + parameters["l2_regularization"] + 1e-15
        magnitudes = np.minimum(magnitudes, parameters["max_delta_step"] or np.inf)
        rate = 1 if iteration == 0 and has_base_scores else config.learning_rate
        old_values = tree["value"] + (ensemble["start"][output] if iteration == 0 else 0)
        tree["value"] = (
            decay * old_values - (1 - decay) * rate * np.sign(gradient_sums) * magnitudes
        )
        scores[:, output] += tree["value"][leaves[:, index]]
    ensemble["start"][:] = 0
    return Model._from_graph(graph)
