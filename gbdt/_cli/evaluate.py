"""`gbdt evaluate`."""

import json
import math
from argparse import Namespace

from gbdt._cli import metrics
from gbdt._cli.labeled_data import LabeledData
from gbdt._cli.messages import UsageError
from gbdt._cli.model_input import (
    ModelInput,
    get_offset_columns,
    get_recorded_names,
    get_type_for_categories,
    load_selected_rounds,
)
from gbdt._runtime import RANKING_LOSSES


def run_command(arguments: Namespace) -> None:
    model = load_selected_rounds(arguments)
    roles = {
        "y": arguments.target or get_recorded_names(model, "target"),
        "offset": get_offset_columns(model, arguments),
        "qid": [arguments.query] if arguments.query else get_recorded_names(model, "query"),
        "sample_weight": [arguments.weight] if arguments.weight else [],
    }
    if not roles["y"]:
        raise UsageError("the model does not record its target column: pass --target")
    if model.metadata.get("loss") in RANKING_LOSSES and not roles["qid"]:
        raise UsageError("evaluating a ranker requires a query column: pass --query")
    model_input = ModelInput(model, arguments, [n for names in roles.values() for n in names])
    classes = [] if model.classes is None else model.classes.tolist()
    target_type = get_type_for_categories(roles["y"][0], classes)
    data = LabeledData(model_input.source, model_input.features, roles, target_type)
    model_input.check_dates(data.schema)
    with data.translate_errors():
        values = metrics.compute_metrics(model, data.X, n_jobs=arguments.n_jobs, **data.arrays)
    for batch in data.read_features():
        model_input.count_unseen_categories(batch)
    model_input.report_unseen_categories()
    if arguments.json:  # JSON cannot represent NaN or infinity
        finite_values = {
            name: value if math.isfinite(value) else None for name, value in values.items()
        }
        print(json.dumps({"rows": data.row_count} | finite_values))
        return
    print(f"{'rows':<20}{data.row_count}")
    for name, value in values.items():
        print(f"{name:<20}{value:.6g}")
