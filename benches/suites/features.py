"""Each loss, constraint and table type, compared with the peers that support it.

All libraries use the same tree count, leaf count, learning rate and bin count. The peers' times
include converting string columns to categoricals.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

from benches.harness import report
from benches.harness.job import Job
from benches.harness.timing import FitMeasurement, stage_split
from benches.libraries.boosters import BOOSTERS, filter_installed, measure_booster
from benches.suites import feature_cases

PEERS = [name for name in BOOSTERS if not name.startswith("gbdt") and "columns" not in name]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="the directory of Parquet files")
    add_case_arguments(parser)


def add_case_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", nargs="+", help="the names of the cases to run")
    parser.add_argument("--peers", nargs="*", default=PEERS, metavar="PEER", help=" ".join(PEERS))


def run(options: argparse.Namespace) -> None:
    compare_cases(
        [
            *feature_cases.make_loss_cases(),
            *feature_cases.make_workflow_cases(),
            *feature_cases.make_tree_cases(),
            *feature_cases.make_table_cases(options.data),
        ],
        options,
    )


def compare_cases(cases: Iterable[feature_cases.Case], options: argparse.Namespace) -> None:
    peers = filter_installed(options.peers)
    report.print_heading(
        "Every run", "case", "library", "fit s", "predict s", "peak MB", "test loss"
    )
    summary = []
    for case in (case for case in cases if case.name in (options.cases or [case.name])):
        results = _measure_libraries(case, ["gbdt", *peers], options.threads)
        gbdt_result = results.pop("gbdt")
        if results:
            name, peer_result = min(results.items(), key=lambda item: item[1].fit_seconds)
            fit_speedup = peer_result.fit_seconds / gbdt_result.fit_seconds
            predict_speedup = (
                min(result.predict_seconds for result in results.values())
                / gbdt_result.predict_seconds
            )
            losses = (
                gbdt_result.loss,
                peer_result.loss,
                min(result.loss for result in results.values()),
            )
            summary.append(
                (case.name, gbdt_result.fit_seconds, name, fit_speedup, predict_speedup, *losses)
            )
    columns = "fit s", "fastest peer", "fit speedup", "predict speedup", "loss", "peer loss"
    report.print_heading("Summary", "case", *columns, "best peer loss")
    for row in summary:
        report.print_row(*row)


def _measure_libraries(
    case: feature_cases.Case, names: list[str], thread_count: int
) -> dict[str, FitMeasurement]:
    job = Job(
        case.task,
        case.class_count,
        case.tree_count,
        case.leaf_count,
        thread_count,
        library_parameters=case.parameters,
        eval_set_count=case.eval_set_count,
        refits_leaves=case.refits_leaves,
    )
    results = {}
    with stage_split(case.load()) as path:
        for name in names:
            if name.partition("/")[0].replace("hessboost", "xgboost") not in case.parameters:
                continue
            try:
                results[name] = measure_booster(name, job, path, score=case.score)
                report.print_row(case.name, name, *results[name].get_report_values())
            except Exception as error:
                if name == "gbdt":
                    raise
                report.print_row(case.name, name, f"failed: {str(error).splitlines()[0][:60]}")
    return results
