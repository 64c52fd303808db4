"""`gbdt train --init-model`: reads the model, and the training data in the model's terms."""

from argparse import Namespace

from gbdt._cli.labeled_data import ColumnRoles, LabeledData
from gbdt._cli.messages import UsageError, format_list
from gbdt._cli.model_input import ModelInput, get_recorded_names, get_type_for_categories
from gbdt._model import Model
from gbdt._runtime import RANKING_LOSSES


def load_init_model(arguments: Namespace) -> Model:
    """Reads --init-model. Its task and columns become the defaults of those options."""
    from gbdt._importers import read_init_model  # deferred to keep the start-up fast

    model = read_init_model(arguments.init_model)
    arguments.target = arguments.target or get_recorded_names(model, "target")
    arguments.offset = arguments.offset or get_recorded_names(model, "offset")
    arguments.query = arguments.query or next(iter(get_recorded_names(model, "query")), None)
    if not arguments.query and model.metadata.get("loss") not in RANKING_LOSSES:
        default_task = "regression" if model.classes is None else "classification"
        arguments.task = arguments.task or default_task
    return model


def read_continuation_data(
    arguments: Namespace, model_input: ModelInput, roles: ColumnRoles
) -> LabeledData:
    """Reads the columns of --init-model, in the types that it was trained on."""
    model = model_input.model
    if arguments.numeric:
        raise UsageError("--numeric has no effect with --init-model, which sets the column types")
    excluded = {*model_input.source.resolve_names(arguments.ignore), *roles["y"]}
    if conflicts := [name for name in model_input.features if name in excluded]:
        raise UsageError(f"{format_list(conflicts)} must remain among the features of --init-model")
    classes = [] if model.classes is None else model.classes.tolist()
    target_type = get_type_for_categories(roles["y"][0], classes)
    training = LabeledData(model_input.source, model_input.features, roles, target_type)
    model_input.check_dates(training.schema)
    if model_input.features:  # an imported model rejects some column types
        model._make_source(next(iter(training.read_features())), 1)
    return training
