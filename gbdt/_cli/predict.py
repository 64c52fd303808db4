"""`gbdt predict`."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from gbdt._cli.column_types import ColumnKind
from gbdt._cli.labeled_data import convert_to_array
from gbdt._cli.messages import UsageError
from gbdt._cli.model_input import (
    ModelInput,
    get_offset_columns,
    get_recorded_names,
    load_selected_rounds,
)
from gbdt._cli.output import serialize_tables, write_output
from gbdt._data import Array, squeeze_column
from gbdt._model import Model
from gbdt._runtime import MEAN_AND_STD_LOSSES, InputError


def run_command(arguments: Namespace) -> None:
    tables = _predict_file(load_selected_rounds(arguments), arguments)
    chunks = serialize_tables(tables, arguments.output, arguments.verbatim)
    write_output(arguments.output, chunks, [arguments.model, arguments.data])


def _predict_file(model: Model, arguments: Namespace) -> Iterator[pa.Table]:
    offset_names = get_offset_columns(model, arguments)
    model_input = ModelInput(model, arguments, [*arguments.keep, *offset_names])
    source = model_input.source
    batches = source.read_batches(
        model_input.features,
        source.make_request(dict.fromkeys(offset_names, ColumnKind.NUMBER)),
        source.make_request(dict.fromkeys(arguments.keep)),
    )
    prints_to_terminal = arguments.output == "-" and sys.stdout.isatty()
    if sys.stderr.isatty() and not (arguments.quiet or prints_to_terminal):
        batches = _show_progress(batches, source.row_count)
    row_count = 0
    for features, offsets, passthrough in batches:
        if row_count == 0:
            model_input.check_dates(features.schema)
        X = features if source.sparse_features is None else source.sparse_features
        offset: Any = 0 if model.takes_offset else None
        if offset_names:
            offset = convert_to_array(offsets, source.path, (row_count + 1).__add__)
        with _translate_row_numbers(source.path, row_count):
            columns = _compute_prediction_columns(
                model, X, arguments.raw, offset=offset, n_jobs=arguments.n_jobs
            )
        if arguments.explain:
            columns |= _compute_shap_columns(model, X, arguments.n_jobs)
        for name in columns.keys() & arguments.keep:
            raise UsageError(f"cannot keep {name!r}: the output already has a column of that name")
        model_input.count_unseen_categories(features)
        results = pa.table(columns)
        schema = pa.schema([*passthrough.schema, *results.schema])
        yield pa.Table.from_arrays([*passthrough.columns, *results.columns], schema=schema)
        row_count += len(results)
    model_input.report_unseen_categories()


@contextmanager
def _translate_row_numbers(path: str, previous_row_count: int) -> Iterator[None]:
    """Converts the 0-based batch row indices in the core's errors to 1-based file row numbers."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, InputError) and error.row_index is not None:
            error._replace_fields(row_index=previous_row_count + error.row_index + 1)
        raise ValueError(f"{path}: {error}") from None


def _show_progress(
    batches: Iterator[list[pa.Table]], row_count: int | None
) -> Iterator[list[pa.Table]]:
    from tqdm import tqdm  # slow to import

    with tqdm(desc="Predicting", total=row_count, unit=" rows") as progress_bar:
        for tables in batches:
            yield tables
            progress_bar.update(len(tables[0]))


def _compute_prediction_columns(
    model: Model, X: Any, use_raw_scores: bool, **predict_options: Any
) -> dict[str, Array]:
    classes, output_names = model.classes, _get_output_names(model)
    if use_raw_scores:
        return _make_named_columns("raw", output_names, model.predict_raw(X, **predict_options))
    if classes is not None:
        scores = model.predict_raw(X, **predict_options)
        probabilities = model._apply_link(scores)
        labels = model._decode_labels(scores)
        if labels.ndim == 2 and not model.multi_label:
            target_indices = np.repeat(
                range(labels.shape[1]), model._graph_outline["classes"]["sizes"]
            )
            suffixes = [
                f"{target_index}_{label}"
                for target_index, label in zip(target_indices, classes, strict=True)
            ]
            return _make_named_columns("prediction", [], labels) | _make_named_columns(
                "probability", suffixes, probabilities
            )
        return _make_named_columns("prediction", output_names, labels) | _make_named_columns(
            "probability", output_names, probabilities
        )
    predictions = model.predict(X, **predict_options)
    if model.metadata.get("loss") in MEAN_AND_STD_LOSSES:
        return {"prediction": predictions[:, 0], "std": predictions[:, 1]}
    if len(quantiles := get_recorded_names(model, "quantile")) > 1:
        return _make_named_columns("quantile", quantiles, predictions)
    return _make_named_columns("prediction", output_names, predictions)


def _compute_shap_columns(model: Model, X: Any, n_jobs: int | None) -> dict[str, Array]:
    values = np.atleast_3d(model.shap_values(X, n_jobs=n_jobs))
    expected = np.tile(model.expected_value(), (len(values), 1))
    arrays = {"expected": expected}
    feature_names = X.column_names if isinstance(X, pa.Table) else range(model.n_features)
    arrays |= {f"shap_{name}": values[:, index] for index, name in enumerate(feature_names)}
    output_names = _get_output_names(model)
    columns: dict[str, Array] = {}
    for prefix, array in arrays.items():
        columns |= _make_named_columns(prefix, output_names, squeeze_column(array))
    return columns


def _get_output_names(model: Model) -> Sequence[Any]:
    """Returns the classes of a single-target classifier, and otherwise the target names."""
    targets = get_recorded_names(model, "target")
    return targets if model.classes is None or len(targets) > 1 else list(model.classes.tolist())


def _make_named_columns(prefix: str, suffixes: Sequence[Any], values: Array) -> dict[str, Array]:
    if values.ndim == 1:
        return {prefix: values}
    if len(suffixes) != values.shape[1]:
        suffixes = range(values.shape[1])
    return {f"{prefix}_{suffix}": column for suffix, column in zip(suffixes, values.T, strict=True)}
