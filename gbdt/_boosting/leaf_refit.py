"""Refits the leaf values of a boosted model to new rows."""

from typing import Any

from numpy.typing import ArrayLike

from gbdt import _core
from gbdt._boosting.custom_objectives import get_core_loss_name, make_core_loss
from gbdt._data import (
    TrainingInput,
    check_labels,
    check_numeric_array,
    check_optional_numeric,
    copy_to_host,
    encode_groups,
    encode_labels,
    get_batch_stream,
    read_targets,
)
from gbdt._model import Model
from gbdt._runtime import REFIT_PARAMETERS, SOFT_LABEL_LOSSES, to_builtin


def refit_leaves(
    model: Model,
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    offset: ArrayLike | None = None,
    qid: ArrayLike | None = None,
    decay: float = 0.9,
    **parameters: Any,
) -> Model:
    """Return a copy of a boosted model with the same splits, and leaf values refitted to new rows.

    The rounds are refitted in order. A leaf that no row reaches keeps its value.

    Parameters
    ----------
    model : Model
        A gradient boosting model, which may be loaded or imported.
    X, y, sample_weight, offset, qid
        The new rows, as in `fit`.
    decay : float, default=0.9
        The weight of each old leaf value, from 0 to 1. The refitted value has the remainder.
    **parameters
        `learning_rate`, which is required unless automatic mode trained the model, and optionally
        `l1_regularization`, `l2_regularization`, `max_delta_step`, `n_jobs`, `loss` and the options
        of the loss. The model supplies the loss and its options by default.

    Examples
    --------
    >>> import gbdt
    >>> model = gbdt.GBDTRegressor(5).fit([[0], [1]], [0, 1]).model_
    >>> refitted = gbdt.refit_leaves(model, [[0], [1]], [4, 4], decay=0, learning_rate=0.1)
    >>> refitted.predict([[0], [1]])
    array([4., 4.])
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be a gbdt.Model, such as model_, not {type(model).__name__}")
    for name in parameters.keys() - set(REFIT_PARAMETERS):
        raise TypeError(_core.format_unknown_parameter_error(name, list(REFIT_PARAMETERS)))
    X, y, sample_weight, offset, qid = map(copy_to_host, (X, y, sample_weight, offset, qid))
    stream = get_batch_stream(X)
    table = model._make_source(X, parameters.get("n_jobs")) if stream is None else None
    row_count = len(table or stream or ())
    weights = check_optional_numeric(sample_weight, row_count, "sample_weight")
    loss = parameters.get("loss", "auto")
    loss_name = model.metadata.get("loss") if loss == "auto" else loss
    class_count = 0
    if model.classes is None:
        labels = read_targets(y, row_count, "y", loss_name)
    elif model.multi_label or loss_name in SOFT_LABEL_LOSSES:
        labels = check_numeric_array(y, row_count, "y", allow_2d=True)
        class_count = 2 if model.multi_label else 0
    else:
        labels = encode_labels(check_labels(y, row_count, "y"), model.classes, weights, "new y")
        class_count = len(model.classes)
    training_input = TrainingInput(
        table,
        _core.Task.regression,  # the core infers the task from the model
        labels,
        stream=stream,
        class_count=class_count,
        weights=weights,
        offsets=check_optional_numeric(offset, row_count, "offset", allow_2d=True),
        query_ids=encode_groups(qid, row_count, "qid"),
    )
    parameters["loss"] = get_core_loss_name(loss)
    return Model(
        _core.refit_leaves(
            model._predictor,
            training_input,
            {name: to_builtin(value) for name, value in parameters.items()},
            decay=decay,
            custom_loss=make_core_loss(loss, class_count > 0),
        )
    )
