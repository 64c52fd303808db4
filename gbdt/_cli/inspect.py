"""`gbdt inspect`."""

import os
import sys
from argparse import Namespace

import numpy as np

from gbdt._cli.messages import UsageError, format_list
from gbdt._cli.schema import describe_field, get_fields
from gbdt._model import DISTRIBUTION_PREFIX, Model, load


def run_command(arguments: Namespace) -> None:
    if arguments.top < 0:
        raise UsageError(f"--top must be 0 or more, not {arguments.top}")
    model = load(arguments.model)
    if arguments.json:
        # JSON is UTF-8, whereas redirected text output on Windows uses the ANSI code page.
        sys.stdout.buffer.write(f"{model.to_json()}\n".encode())
        return
    leaf_counts = [len(tree["cover"]) for tree in model.trees()]
    properties = {
        "size": f"{os.path.getsize(arguments.model):,} bytes",
        "trees": f"{len(leaf_counts):,}, with {sum(leaf_counts):,} leaves in total",
        "columns": f"{model.n_features:,}",
    }
    if model.classes is not None:
        properties["classes"] = format_list(model.classes.tolist(), 20)
    if model.takes_offset:
        properties["takes an offset"] = "yes"
    entries = [
        item for item in model.metadata.items() if not item[0].startswith(DISTRIBUTION_PREFIX)
    ]
    _print_table([*properties.items(), *entries])
    print()
    _print_columns(model, arguments.top)


def _print_columns(model: Model, max_column_count: int) -> None:
    """Prints the columns in descending order of gain."""
    gains, fields = model.importances(), get_fields(model)
    gain_fractions = gains / (gains.sum() or 1)
    names = model.feature_names or [*map(str, range(model.n_features))]
    rows = [("column", "  gain", "type")]
    for index in np.argsort(-gain_fractions, kind="stable")[:max_column_count].tolist():
        rows.append((names[index], f"{gain_fractions[index]:6.1%}", describe_field(fields[index])))
    _print_table(rows)
    if model.n_features > max_column_count:
        print(f"and {model.n_features - max_column_count:,} more: see --top")


def _print_table(rows: list[tuple[str, str]] | list[tuple[str, str, str]]) -> None:
    width = max(len(row[0]) for row in rows)
    for name, *values in rows:
        display_name = name if name.isprintable() else repr(name)
        print(display_name.ljust(width), *values, sep="  ")
