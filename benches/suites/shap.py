"""SHAP values of the default model, and of imported models of 100 trees on 28 columns.

The default model is compared with the enumeration of all column subsets, and timed against a
LightGBM model of the same size. Values without a background, LightGBM's too, are
compared with exact values against all training rows. Each imported model must agree with its
peer.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product
from math import comb
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import gbdt
from benches.harness import report
from benches.harness.job import Array
from benches.harness.timing import measure_min_seconds, run_in_subprocess
from benches.harness.workloads import generate_signal, generate_split
from benches.libraries.boosters import filter_installed
from benches.libraries.predictors import PredictorConfig

DEFAULT_ROW_COUNTS = 1, 10_000
BACKGROUND_ROW_COUNT = 100
TRAIN_ROW_COUNT = 4000
ENUMERATED_ROW_COUNT = 20
TIMED_ROW_COUNT = 500

Explain = Callable[[Array], Array]


def _make_lightgbm_explainer(config: PredictorConfig) -> Explain:
    import lightgbm

    booster = lightgbm.Booster(model_file=config.lightgbm_file)
    return lambda X: booster.predict(X, pred_contrib=True, num_threads=config.thread_count)[:, :-1]


def _make_xgboost_explainer(config: PredictorConfig) -> Explain:
    import xgboost

    booster = xgboost.Booster({"nthread": config.thread_count}, model_file=config.xgboost_file)
    return lambda X: booster.predict(xgboost.DMatrix(X), pred_contribs=True)[:, :-1]


def _make_woodelf_explainer(config: PredictorConfig, background: Array | None = None) -> Explain:
    import lightgbm
    import pandas as pd
    from woodelf import WoodelfExplainer

    booster = lightgbm.Booster(model_file=config.lightgbm_file)
    make_frame = partial(pd.DataFrame, columns=booster.feature_name())
    explainer = WoodelfExplainer(booster, None if background is None else make_frame(background))
    return lambda X: np.asarray(explainer.shap_values(make_frame(X), verbose=False))


PEERS: dict[str, Callable[..., Explain]] = {
    "lightgbm": _make_lightgbm_explainer,
    "xgboost": _make_xgboost_explainer,
    "woodelf": _make_woodelf_explainer,
    "woodelf/background": _make_woodelf_explainer,
}


def _make_linear_table(rng: np.random.Generator) -> tuple[Array, Array, list[int]]:
    X = rng.normal(size=(TRAIN_ROW_COUNT, 6))
    return X, 3 * X[:, 0] + 0.5 * X[:, 1], []


def _make_arithmetic_table(rng: np.random.Generator) -> tuple[Array, Array, list[int]]:
    X = rng.normal(size=(TRAIN_ROW_COUNT, 6))
    return X, 2 * np.tanh(X[:, 0] - X[:, 1]) + X[:, 2] * X[:, 3], []


def _make_pairs_table(rng: np.random.Generator) -> tuple[Array, Array, list[int]]:
    categories, numeric_columns = (
        rng.integers(12, size=(TRAIN_ROW_COUNT, 4)),
        rng.normal(size=(TRAIN_ROW_COUNT, 2)),
    )
    effects = rng.normal(size=(12, 12)) + rng.normal(size=(12, 1))
    signal = effects[categories[:, 0], categories[:, 1]] + numeric_columns[:, 0]
    return np.hstack([categories, numeric_columns]), signal, [0, 1, 2, 3]


def _make_mixed_table(rng: np.random.Generator) -> tuple[Array, Array, list[int]]:
    return *generate_signal(TRAIN_ROW_COUNT, 8, int(rng.integers(1000)))[:2], []


# Each returns the columns, the noiseless target and the indices of the categorical columns.
TABLES = {
    "linear": _make_linear_table,
    "arithmetic": _make_arithmetic_table,
    "pairs": _make_pairs_table,
    "mixed": _make_mixed_table,
}


def _enumerate_shapley_values(
    predict: Callable[[Array], Any], X: Array, background: Array
) -> Array:
    column_count, values = X.shape[1], np.zeros(X.shape)
    for coalition in map(np.array, product([False, True], repeat=column_count)):
        hybrids = np.where(coalition, X[:, None], background).reshape(-1, column_count)
        means = predict(hybrids).reshape(len(X), -1).mean(axis=1)
        subset_counts = [comb(column_count - 1, size) for size in coalition.sum() - coalition]
        values += np.outer(means, np.where(coalition, 1, -1) / subset_counts) / column_count
    return values


def _compute_relative_error(values: Array, expected: Array) -> float:
    return float(np.abs(values - expected).sum() / np.abs(expected).sum())


def _measure_default_model(table: str, thread_count: int) -> list[float]:
    import lightgbm

    rng = np.random.default_rng(0)
    X, signal, categorical_indices = TABLES[table](rng)
    y = signal + 0.3 * rng.normal(size=len(X))
    estimator = gbdt.GBDTRegressor(
        categorical_features=categorical_indices or None, n_jobs=thread_count
    )
    leaf_counts = [len(tree["cover"]) for tree in estimator.fit(X, y).model_.trees()]
    peer = lightgbm.LGBMRegressor(
        n_estimators=max(len(leaf_counts), 1),
        num_leaves=max(round(np.mean(leaf_counts or [2])), 2),
        learning_rate=min(0.1, 10 / max(len(leaf_counts), 1)),
        n_jobs=thread_count,
        verbose=-1,
    )
    booster = peer.fit(X, y, categorical_feature=categorical_indices or "auto").booster_
    explain_peer = partial(booster.predict, pred_contrib=True, num_threads=thread_count)

    rows, background = X[:ENUMERATED_ROW_COUNT], X[-BACKGROUND_ROW_COUNT:]
    expected = _enumerate_shapley_values(estimator.predict, rows, background)
    calls: list[Callable[[Array], Any]] = [
        estimator.shap_values,
        partial(estimator.shap_values, background=background),
        explain_peer,
    ]
    seconds = [measure_min_seconds(partial(call, X[:TIMED_ROW_COUNT])) for call in calls]
    return [
        len(leaf_counts),
        _compute_relative_error(estimator.shap_values(rows, background=background), expected),
        _compute_relative_error(
            estimator.shap_values(rows),
            estimator.shap_values(rows, background=X),
        ),
        _compute_relative_error(
            np.asarray(explain_peer(rows))[:, :-1],
            gbdt.from_lightgbm(booster).shap_values(rows, background=X),
        ),
        *seconds,
        seconds[2] / seconds[0],
    ]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--peers", nargs="*", default=[*PEERS], metavar="PEER", help=" ".join(PEERS)
    )
    parser.add_argument("--leaves", nargs="+", type=int, default=[31])
    parser.add_argument("--rows", nargs="+", type=int, default=DEFAULT_ROW_COUNTS)


def run(options: argparse.Namespace) -> None:
    report.print_heading(
        f"The default model, on {options.threads} threads",
        "table",
        "trees",
        "error with background",
        "error without background",
        "LightGBM's error",
        "seconds",
        "with background",
        "LightGBM's seconds",
        "speedup",
    )
    for name in TABLES:
        report.print_row(
            name,
            *run_in_subprocess(options.threads, "", _measure_default_model, name, options.threads),
        )
    columns = "leaves", "rows", "peer seconds", "gbdt seconds", "speedup"
    report.print_heading(f"On {options.threads} threads", "peer", *columns)
    for leaf_count in options.leaves if options.peers else []:
        with TemporaryDirectory() as directory:
            config = PredictorConfig(
                generate_split(100_000, 28), 100, leaf_count, options.threads, Path(directory)
            )
            for peer in filter_installed(options.peers, PEERS):
                times = run_in_subprocess(
                    options.threads, "", _compare_with_peer, peer, config, options.rows
                )
                for row_count, (peer_seconds, gbdt_seconds) in zip(
                    options.rows, times, strict=True
                ):
                    report.print_row(
                        peer,
                        leaf_count,
                        f"{row_count:,}",
                        peer_seconds,
                        gbdt_seconds,
                        peer_seconds / gbdt_seconds,
                    )


def _compare_with_peer(
    peer: str, config: PredictorConfig, row_counts: list[int]
) -> list[list[float]]:
    X = config.split.X_test
    background_arguments: dict[str, Any] = (
        {"background": X[-BACKGROUND_ROW_COUNT:]} if "background" in peer else {}
    )
    source = "xgboost" if peer == "xgboost" else "lightgbm"
    model = getattr(gbdt, f"from_{source}")(getattr(config, f"{source}_file"))
    explain_gbdt = partial(model.shap_values, n_jobs=config.thread_count, **background_arguments)
    explain_peer = PEERS[peer](config, **background_arguments)
    np.testing.assert_allclose(explain_gbdt(X[:50]), explain_peer(X[:50]), atol=1e-4)
    return [
        [
            measure_min_seconds(partial(explain, X[:row_count]))
            for explain in (explain_peer, explain_gbdt)
        ]
        for row_count in row_counts
    ]
