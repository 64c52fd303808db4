"""Scripts for LightGBM and XGBoost, run with the peer and with only the import changed.

A time covers everything after the imports and the reading of the data file: preprocessing,
training, prediction and scoring. The last table counts the peers' parameters that are supported.
"""

import argparse
import contextlib
import io
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benches.harness import report
from benches.harness.scripts import SCRIPT_PATHS, generate_frame, load_script
from benches.harness.timing import run_in_subprocess
from gbdt.compat import lightgbm, xgboost

GENERATED_ROW_COUNT = 20_000
# The model state and internal options in XGBoost's configuration, which it does not document.
XGBOOST_INTERNAL_NAMES = """
    num_trees num_feature num_target updater_seq boost_from_average debug_synchronize
    fail_on_invalid_gpu_id max_row_perbatch sparse_threshold tolerance
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="a directory of Parquet files; default: generate")
    parser.add_argument("--scripts", nargs="*", default=[*SCRIPT_PATHS], choices=SCRIPT_PATHS)


def run(options: argparse.Namespace) -> None:
    directory = options.data and options.data.resolve()
    peer_results, results = (
        run_in_subprocess(
            options.threads,
            os.environ.get("GBDT_SIMD", ""),
            _run_scripts,
            *(options.scripts, uses_drop_in, directory, options.threads),
        )
        for uses_drop_in in (False, True)
    )
    columns = "peer (s)", "gbdt (s)", "speedup", "peer's loss", "loss", "loss ratio"
    report.print_heading("Scripts with only the import changed", "script", *columns)
    ratios = []
    for name, (peer_seconds, peer_loss), (seconds, loss) in zip(
        options.scripts, peer_results, results, strict=True
    ):
        speedup, loss_ratio = peer_seconds / seconds, loss / peer_loss
        ratios.append((speedup, loss_ratio))
        report.print_row(name, peer_seconds, seconds, speedup, peer_loss, loss, loss_ratio)
    if ratios:
        speedup, loss_ratio = map(report.compute_geometric_mean, zip(*ratios, strict=True))
        report.print_row("geometric mean", "", "", speedup, "", "", loss_ratio)
    _print_parameter_support()


def _run_scripts(
    names: list[str], uses_drop_in: bool, directory: Path | None, thread_count: int
) -> list[tuple[float, float]]:
    """Returns the time and the loss of each script."""
    import pandas as pd

    if hasattr(os, "sched_setaffinity"):  # the scripts use every available core
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:thread_count])
    results = []
    for name in names:
        script = load_script(name, uses_drop_in)
        frame = (
            generate_frame(script["TASK"], GENERATED_ROW_COUNT)
            if directory is None
            else pd.read_parquet(directory / f"{script['DATASET']}.parquet")
        )
        with (
            TemporaryDirectory() as output_directory,
            contextlib.chdir(output_directory),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            start = time.perf_counter()
            loss = float(script["compute_test_loss"](frame))
            results.append((time.perf_counter() - start, loss))
    return results


def _print_parameter_support() -> None:
    columns = "parameters", "translated", "without effect", "unsupported", "supported fraction"
    report.print_heading("The peers' parameters, without aliases", "library", *columns)
    for library, module, names in (
        ("LightGBM", lightgbm, _list_lightgbm_parameters()),
        ("XGBoost", xgboost, _list_xgboost_parameters()),
    ):
        table = module.Booster._parameter_table
        main_names = {table.main_names.get(name, name) for name in names}
        counts = [len(main_names & set(group)) for group in (table.defaults, table.ignored)]
        remaining_count = len(main_names) - sum(counts)
        fraction = sum(counts) / len(main_names)
        report.print_row(library, len(main_names), *counts, remaining_count, fraction)


def _list_lightgbm_parameters() -> set[str]:
    """The table from which LightGBM generates its parameter reference."""
    from lightgbm.basic import _ConfigAliases

    return set(_ConfigAliases._get_all_param_aliases())


def _list_xgboost_parameters() -> set[str]:
    """The names in XGBoost's configuration, over all boosters and objectives."""
    import xgboost as peer

    from gbdt.compat.xgboost._objectives import OBJECTIVES

    labels = np.ones(2)
    data = peer.DMatrix(np.eye(2), labels, label_lower_bound=labels, label_upper_bound=labels)
    variants: list[dict[str, Any]] = [{"booster": "dart"}, {"booster": "gblinear"}]
    variants += [{"objective": name} for name in OBJECTIVES]
    names = {"eval_metric", *peer.get_config()}
    for variant in variants:
        class_count = 2 if variant.get("objective", "").startswith("multi:") else 0
        parameters = variant | {"num_class": class_count, "quantile_alpha": 0.5, "verbosity": 0}
        names.update(
            _iterate_parameter_names(json.loads(peer.train(parameters, data).save_config()))
        )
    return names - set(XGBOOST_INTERNAL_NAMES.split())


def _iterate_parameter_names(record: Any) -> Iterator[str]:
    if isinstance(record, list):
        record = dict(enumerate(record))
    for key, value in record.items() if isinstance(record, dict) else []:
        yield from value if str(key).endswith("_param") else _iterate_parameter_names(value)
