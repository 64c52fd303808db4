"""`gbdt train`."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbdt._cli.arguments import format_option_name, get_user_parameters
from gbdt._cli.column_names import is_index_column, join_names
from gbdt._cli.column_types import ColumnKind, ColumnType, decode_column, is_string_type
from gbdt._cli.file_formats import open_source
from gbdt._cli.fit import FitResult, fit_booster, refit_booster
from gbdt._cli.fit_ensembles import fit_forest, fit_stack
from gbdt._cli.format_counts import PARSABLE_AMOUNT
from gbdt._cli.init_model import load_init_model, read_continuation_data
from gbdt._cli.labeled_data import ColumnRoles, LabeledData
from gbdt._cli.learners import BOOSTING, EXTRA_TREES, STACK, get_all_parameter_names
from gbdt._cli.libsvm import LibsvmSource
from gbdt._cli.messages import UsageError, format_count, format_list, print_message
from gbdt._cli.model_input import ModelInput, check_dates, get_type_for_categories
from gbdt._cli.output import write_output
from gbdt._cli.schema import get_fields
from gbdt._cli.source import TableSource
from gbdt._data import Array, format_eval_suffix
from gbdt._runtime import (
    CLASSIFICATION_LOSSES,
    COLUMN_PARAMETERS,
    RANKING_LOSSES,
    REGRESSION_LOSSES,
    SOFT_LABEL_LOSSES,
    InputError,
)

_MAX_CLASS_COUNT = 10  # a target with more distinct integers is a regression target


def run_command(arguments: Namespace) -> None:
    if arguments.output == "-" and sys.stdout.isatty():
        raise UsageError("cannot write a binary model to a terminal: pass a file path to -o")
    summary: list[str] = []

    def generate_model_bytes() -> Iterator[bytes]:  # runs once the output is open
        training, result, metadata = _train_model(arguments)
        summary.extend(_summarize_fit(training, result))
        yield result.model.with_metadata(**metadata).to_bytes()

    write_output(
        arguments.output,
        generate_model_bytes(),
        [arguments.data, arguments.validation, *arguments.eval_set],
    )
    print_message("\n".join(summary))


def _train_model(arguments: Namespace) -> tuple[LabeledData, FitResult, dict[str, str]]:
    parameters = get_user_parameters(arguments)
    init_model = load_init_model(arguments) if arguments.init_model else None
    model_input = None
    if init_model is None:
        source = open_source(arguments.data, arguments, arguments.target)
    else:
        role_names = [n for names in _get_role_options(arguments).values() for n in names]
        model_input = ModelInput(init_model, arguments, role_names + arguments.ignore)
        source = model_input.source
    if isinstance(source, LibsvmSource):
        _set_libsvm_defaults(arguments, source)
    if arguments.learner != BOOSTING and (arguments.query or arguments.task == "ranking"):
        raise UsageError(f"--learner {arguments.learner} cannot rank: pass another --task")
    if arguments.task and (arguments.task == "ranking") != bool(arguments.query):
        raise UsageError("--task ranking requires --query, and --query requires --task ranking")
    training = (
        _read_training_data(arguments, source)
        if model_input is None
        else read_continuation_data(arguments, model_input, _get_roles(arguments, source))
    )
    if arguments.categorical:
        parameters["categorical_features"] = _resolve_features(training, arguments.categorical)
    if arguments.text is not None:
        parameters["text_features"] = _resolve_features(training, arguments.text)
    task, reason = _infer_task(arguments, parameters, training.arrays["y"])
    print_message(
        f"Task: {task}" + (f", because {reason} (--task overrides this)." if reason else ".")
    )
    recorded_names = {
        "target": training.roles["y"],
        "times": [field.name for field in training.schema if pa.types.is_temporal(field.type)],
        "seconds": _find_epoch_columns(next(iter(training.read_features()))),
        "offset": training.roles.get("offset", []),
        "query": training.roles.get("qid", []),
    }
    date_names = {*recorded_names["times"], *recorded_names["seconds"]}
    read_eval_data = partial(_read_eval_data, arguments, training, date_names)
    validation = read_eval_data(arguments.validation) if arguments.validation else None
    eval_sets = {path: read_eval_data(path) for path in arguments.eval_set}
    show_progress = sys.stderr.isatty() and not arguments.quiet
    with _translate_fit_errors(training, validation, eval_sets):
        if init_model is not None and arguments.refit_decay is not None:
            result = refit_booster(task, parameters, training, init_model, arguments.refit_decay)
        elif arguments.learner == BOOSTING:
            result = fit_booster(
                task, parameters, training, validation, eval_sets, init_model, show_progress
            )
        elif arguments.learner == STACK:
            result = fit_stack(task, parameters, training, show_progress)
        else:
            has_random_cuts = arguments.learner == EXTRA_TREES
            result = fit_forest(task, parameters, training, has_random_cuts, show_progress)
    metadata = {key: join_names(columns) for key, columns in recorded_names.items() if columns}
    return training, result, metadata | source.metadata


def _set_libsvm_defaults(arguments: Namespace, source: TableSource) -> None:
    if arguments.ignore or arguments.categorical or arguments.text:
        raise UsageError("--ignore, --categorical and --text do not apply to a libsvm file")
    arguments.target = arguments.target or ["label"]
    if "qid" in source.header and not arguments.group and arguments.task in (None, "ranking"):
        arguments.query = "qid"


def _read_training_data(arguments: Namespace, source: TableSource) -> LabeledData:
    roles = _get_roles(arguments, source)
    excluded = {*source.resolve_names(arguments.ignore), *(n for c in roles.values() for n in c)}
    user_types: dict[str, ColumnType] = {}
    user_types |= dict.fromkeys(source.resolve_names(arguments.numeric), ColumnKind.NUMBER)
    user_types |= dict.fromkeys(source.resolve_names(arguments.categorical), ColumnKind.CATEGORY)
    user_types |= {name: [] for name in source.resolve_names(arguments.text or [])}
    feature_types = {
        name: user_types.get(name, ColumnKind.UNKNOWN)
        for name in source.header
        if name not in excluded and not is_index_column(name) and source.sparse_features is None
    }
    if not feature_types and source.sparse_features is None:
        raise ValueError(f"{source.path} has no feature columns")
    if any(map(is_index_column, source.header)):
        print_message("Unnamed index columns are excluded from the features.")
    if not source.has_header:
        print_message("The file has no header, so its columns are numbered from 0.")
    target_type = ColumnKind.NUMBER if arguments.task else ColumnKind.UNKNOWN
    if (
        arguments.task == "classification"
        and getattr(arguments, "loss", "") not in SOFT_LABEL_LOSSES
    ):
        target_type = ColumnKind.CATEGORY
    features = source.make_request(feature_types)
    return LabeledData(source, features, roles, user_types.get(roles["y"][0], target_type))


def _resolve_features(training: LabeledData, column_names: list[str]) -> list[str]:
    """Those of `column_names` that are features, as the header spells them."""
    resolved_names = set(training.source.resolve_names(column_names))
    return [name for name in training.schema.names if name in resolved_names]


def _get_roles(arguments: Namespace, source: TableSource) -> ColumnRoles:
    if not arguments.target:
        raise UsageError(
            f"--target is required: choose from the columns {format_list(source.header)}"
        )
    roles = _get_role_options(arguments)
    return {role: source.resolve_names(columns) for role, columns in roles.items()}


def _get_role_options(arguments: Namespace) -> ColumnRoles:
    roles = {"y": arguments.target, "offset": arguments.offset}
    single_column_roles = {
        "sample_weight": arguments.weight,
        "groups": arguments.group,
        "qid": arguments.query,
    }
    return roles | {role: [name] for role, name in single_column_roles.items() if name is not None}


def _find_epoch_columns(table: pa.Table) -> list[str]:
    """The numeric columns that look like seconds since 1970: from 1973, up to the year 5000."""
    numeric_types = pa.int32(), pa.uint32(), pa.int64(), pa.uint64(), pa.float32(), pa.float64()
    numeric_type_ids = {data_type.id for data_type in numeric_types}  # types hash slowly
    return [
        name
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.type.id in numeric_type_ids
        and 1e8 < (pc.call_function("max", [column]).as_py() or 0) < 1e11
    ]


def _read_eval_data(
    arguments: Namespace, training: LabeledData, date_names: set[str], path: str
) -> LabeledData:
    has_header = training.source.has_header
    source = open_source(path, arguments, training.schema.names * has_header)
    if isinstance(source, LibsvmSource) != isinstance(training.source, LibsvmSource):
        raise ValueError(f"only one of {training.path} and {source.path} is in the libsvm format")
    if isinstance(source, LibsvmSource):
        source.match_model(training.X.shape[1], training.source.metadata)
    elif not (has_header or source.has_header) and source.header != training.source.header:
        raise ValueError(f"{source.path} and {training.path} differ in their number of columns")
    features = source.make_request(_get_column_types(training.read_features()))
    roles = {role: columns for role, columns in training.roles.items() if role != "groups"}
    target_type = _get_column_types([training.tables["y"]])[roles["y"][0]]
    data = LabeledData(source, features, roles, target_type)
    check_dates(data.schema, date_names, data.path)
    return data


def _get_column_types(batches: Iterable[pa.Table]) -> dict[str, ColumnType]:
    """The types in which another file's columns match those of `batches`."""
    values: dict[str, set[Any]] = {}  # the strings, or the extreme integers
    column_types: dict[str, ColumnType] = {}
    for batch in batches:
        for name, column in zip(batch.column_names, map(decode_column, batch.columns), strict=True):
            column_values = values.setdefault(name, set())
            if pa.types.is_temporal(column.type):
                column_types[name] = ColumnKind.TIME
            elif is_string_type(column.type):
                column_values.update(column.unique().to_pylist())
            elif pa.types.is_integer(column.type):
                column_values.update(pc.min_max(column).as_py().values())
    return {
        name: column_types.get(name) or get_type_for_categories(name, list(column_values - {None}))
        for name, column_values in values.items()
    }


def _infer_task(arguments: Namespace, parameters: dict[str, Any], y: Array) -> tuple[str, str]:
    """The task and, unless --task is set, the reason."""
    loss = parameters.get("loss", "auto")
    if arguments.task:
        return arguments.task, ""
    if arguments.query:
        return "ranking", "there is a query column"
    if loss in RANKING_LOSSES:
        raise UsageError(f"--loss {loss} needs --query")
    if y.dtype.kind == "O":
        if all(re.match(PARSABLE_AMOUNT, str(label)) for label in y.flat):
            raise ValueError(
                f"the target contains amounts such as {y.flat[0]!r}: "
                "remove the symbol, or pass --task classification"
            )
        return "classification", "the target is text"
    if loss != "auto":
        requires_classes = loss in CLASSIFICATION_LOSSES and loss not in REGRESSION_LOSSES
        return "classification" if requires_classes else "regression", f"the loss is {loss}"
    if y.dtype.kind in "biu" or (y.dtype.kind == "f" and (y == np.trunc(y)).all()):
        values = np.unique(y).tolist()
        has_few_values = len(values) <= _MAX_CLASS_COUNT if y.ndim == 1 else set(values) <= {0, 1}
        if has_few_values or "class_weight" in parameters:
            return "classification", f"the target contains only {format_list(values, 10)}"
    return "regression", "the target is numeric"


@contextmanager
def _translate_fit_errors(
    training: LabeledData, validation: LabeledData | None, eval_sets: dict[str, LabeledData]
) -> Iterator[None]:
    """Rewrites the library's errors in terms of the options and the files."""
    with ExitStack() as stack:
        stack.enter_context(training.translate_errors())
        if validation is not None:
            stack.enter_context(validation.translate_errors("_val"))
        for name, data in eval_sets.items():
            stack.enter_context(data.translate_errors(format_eval_suffix(name)))
        try:
            yield
        except InputError as error:
            if error.argument == "decay":
                error._replace_fields(argument="--refit-decay")
                raise UsageError(str(error)) from None
            if error.argument not in {*get_all_parameter_names(), "init_model", *COLUMN_PARAMETERS}:
                raise
            error._replace_fields(argument=format_option_name(error.argument))
            raise UsageError(str(error)) from None


def _summarize_fit(training: LabeledData, result: FitResult) -> Iterator[str]:
    fields = get_fields(result.model)
    for title, key in ("Categories", "categorical"), ("Text", "text"):
        if column_names := [field["name"] for field in fields if field[key]]:
            yield f"{title}: {format_list(column_names, 20)}."
    scores = "".join(f", {name} {value:.6g}" for name, value in result.metrics.items())
    size = f"{format_count(training.row_count, 'row')} of {format_count(len(fields), 'column')}"
    yield f"Trained on {size}: {result.size}{scores}."
