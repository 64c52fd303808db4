"""The default stack compared with AutoGluon, the default booster and its distilled student.

AutoGluon needs a separate environment, with `autogluon.tabular[lightgbm,catboost,xgboost]`,
torch and pyarrow.
"""

import argparse
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

import gbdt
from benches.harness import report
from benches.harness.job import Job
from benches.harness.timing import compute_test_loss, load_or_measure, run_in_subprocess
from benches.harness.workloads import Split
from benches.suites.accuracy import GROUPS, Trial, TrialResult, get_group

MAX_ROW_COUNT = 100_000
STACK_TIME_FRACTION = 0.25  # of AutoGluon's time limit


class Ratios(NamedTuple):
    """The comparisons on one dataset. Those with AutoGluon are NaN if it has no result."""

    loss_to_autogluon: float
    fit_time_to_autogluon: float
    predict_time_to_autogluon: float
    loss_to_booster: float
    student_predict_time: float
    retained_gain: float


RATIO_TITLES = (
    "loss / AutoGluon's",
    "fit time / AutoGluon's",
    "predict time / AutoGluon's",
    "loss / booster's",
    "student's predict time / stack's",
    "fraction of gain retained",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        required=True,
        help="a directory of Parquet files with a `target` column",
    )
    add(
        "--sets",
        nargs="+",
        help=f"dataset names; by default, all with up to {MAX_ROW_COUNT:,} rows",
    )
    add("--group", choices=GROUPS, help="run only the datasets of this group")
    add(
        "--time-limit",
        type=float,
        default=240.0,
        help="AutoGluon's, in seconds; the stack and the booster get a quarter of it",
    )
    add("--autogluon", metavar="PYTHON", help="the interpreter of AutoGluon's environment")
    add("--record", type=Path, help="a file that caches AutoGluon's results")


def run(options: argparse.Namespace) -> None:
    time_limit = STACK_TIME_FRACTION * options.time_limit
    report.print_heading(
        f"One 75/25 split, on {options.threads} threads, with time limits of {time_limit:g} s "
        f"(AutoGluon: {options.time_limit:g} s)",
        *("dataset", "model", "test loss", "fit s", "predict s", "size MB"),
    )
    ratios: dict[str, dict[str, Ratios]] = {group: {} for group in GROUPS}
    for name in options.sets or _list_small_datasets(options.data):
        if options.group not in (None, get_group(name)):
            continue
        trial = Trial(name, options.data, MAX_ROW_COUNT, 0)
        results = run_in_subprocess(
            options.threads, "", _measure_project_models, trial, time_limit, options.threads
        )
        results["autogluon"] = TrialResult(*_get_autogluon_result(trial, options))
        for model, result in results.items():
            report.print_row(name, model, *result)
        ratios[get_group(name)][name] = _compute_ratios(*results.values())
    for group, group_ratios in ratios.items():
        if group_ratios:
            _print_summary(group, group_ratios)


def _compute_ratios(
    stack: TrialResult,
    booster: TrialResult,
    student: TrialResult,
    baseline: TrialResult,
    autogluon: TrialResult,
) -> Ratios:
    gain = baseline.loss - stack.loss
    return Ratios(
        loss_to_autogluon=stack.loss / autogluon.loss,
        fit_time_to_autogluon=stack.fit_seconds / autogluon.fit_seconds,
        predict_time_to_autogluon=stack.predict_seconds / autogluon.predict_seconds,
        loss_to_booster=stack.loss / booster.loss,
        student_predict_time=student.predict_seconds / stack.predict_seconds,
        retained_gain=(baseline.loss - student.loss) / gain if gain > 0 else np.nan,
    )


def _print_summary(group: str, ratios: dict[str, Ratios]) -> None:
    report.print_heading(f"Ratios, {group} datasets", "dataset", *RATIO_TITLES)
    for name, row in ratios.items():
        report.print_row(name, *row)
    *ratio_columns, gains = (
        column[~np.isnan(column)] for column in np.transpose(list(ratios.values()))
    )

    def print_statistic(
        title: str, summarize_ratios: Callable[[Any], Any], summarize_gains: Callable[[Any], Any]
    ) -> None:
        values = [summarize_ratios(column) if len(column) else "" for column in ratio_columns]
        report.print_row(title, *values, summarize_gains(gains) if len(gains) else "")

    print_statistic(
        "geometric mean (last column: arithmetic)", report.compute_geometric_mean, np.mean
    )
    print_statistic("median", np.median, np.median)
    print_statistic("worst", np.max, np.min)
    print_statistic(
        "wins (last column: at least 0.5)",
        lambda column: f"{np.sum(column < 1)} of {len(column)}",
        lambda column: f"{np.sum(column >= 0.5)} of {len(column)}",
    )


def _list_small_datasets(directory: Path) -> list[str]:
    from pyarrow.parquet import read_metadata

    paths = sorted(path for path in directory.glob("*.parquet") if not path.stem.startswith("rank"))
    return [path.stem for path in paths if read_metadata(path).num_rows <= MAX_ROW_COUNT]


def _load_trial(trial: Trial, thread_count: int) -> tuple[Job, Split]:
    task, split, _ = trial.load()
    return Job(task, len(np.unique(split.y)), 0, 0, thread_count), split


def _measure_project_models(
    trial: Trial, time_limit: float, thread_count: int
) -> dict[str, TrialResult]:
    import stacking

    job, split = _load_trial(trial, thread_count)
    results: dict[str, TrialResult] = {}

    def measure(name: str, fit: Callable[[Any, Any], Any]) -> Any:
        start = time.perf_counter()
        model = fit(split.X, split.y)
        seconds = time.perf_counter() - start
        predict = model.predict_proba if job.is_classification else model.predict
        cost = gbdt.serving_cost(model, split.X_test)
        loss = compute_test_loss(job, split.y_test, predict(split.X_test))
        results[name] = TrialResult(
            loss, seconds, len(split.y_test) / cost.throughput, cost.bytes / 1e6
        )
        return model

    class_suffix = "Classifier" if job.is_classification else "Regressor"
    stacker = getattr(stacking, f"Stacking{class_suffix}")(
        time_limit=time_limit, n_jobs=thread_count
    )
    stack = measure("stack", stacker.fit)
    booster = getattr(gbdt, f"GBDT{class_suffix}")(time_limit=time_limit, n_jobs=thread_count)
    measure("booster", booster.fit)
    student = measure("student", lambda X, _: stacking.distill(stack, X))
    baseline_parameters = {
        "loss": "auto",
        "validation_fraction": 0.1,
    }  # a single model, like the student
    measure(
        "student parameters, trained on labels",
        clone(student).set_params(**baseline_parameters).fit,
    )
    return results


def _get_autogluon_result(trial: Trial, options: argparse.Namespace) -> Any:
    """Returns AutoGluon's result, or NaNs if it is not cached and --autogluon is not set."""
    measure = partial(_run_autogluon, trial, options.autogluon, options.time_limit, options.threads)
    key = f"autogluon {trial.name} time_limit={options.time_limit:g} threads={options.threads}"
    return (
        load_or_measure(options.record, key, measure if options.autogluon else None) or [np.nan] * 4
    )


def _run_autogluon(trial: Trial, python: str, time_limit: float, thread_count: int) -> TrialResult:
    job, split = _load_trial(trial, thread_count)
    with TemporaryDirectory() as directory:
        labels = split.y.astype(int) if job.is_classification else split.y
        _convert_to_frame(split.X).assign(target=labels).to_parquet(
            Path(directory, "train.parquet")
        )
        _convert_to_frame(split.X_test).to_parquet(Path(directory, "test.parquet"))
        script = Path(__file__).parents[1] / "libraries" / "autogluon_peer.py"
        subprocess.run(
            [python, script, directory, job.task, f"{time_limit}", f"{thread_count}"],
            check=True,
        )
        result = np.load(Path(directory, "result.npz"))
        return TrialResult(
            compute_test_loss(job, split.y_test, result["predicted"]), *result["measurements"]
        )


def _convert_to_frame(X: Any) -> Any:
    """AutoGluon reads only data frames, so a sparse matrix is converted to a dense one."""
    import pandas as pd

    return pd.DataFrame(X.toarray()).add_prefix("x") if issparse(X) else X
