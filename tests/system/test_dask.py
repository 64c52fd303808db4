"""Distributed training matches local training, including after worker failures."""

import os
import signal
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from distributed.core import Status
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor

import gbdt
from bagging import BaggingRegressor, RandomForestRegressor
from gbdt.dask import ClusterError, GBDTClassifier, GBDTRanker, GBDTRegressor, _communicator, _job
from stacking import StackingRegressor
from tests.support.datasets import make_mixed_frame, make_problem
from tests.support.duplicate_rows import make_repeated_rows
from tests.support.subprocesses import start_fork_server

CLUSTER_OPTIONS = {"dashboard_address": None, "threads_per_worker": 1, "silence_logs": 60}
FRAME, Y = make_mixed_frame(4000)
FRAME.loc[3990:, "few"] = "only here"
LABELS = np.where(np.arange(4000) < 3, "rare", np.array(["a", "b"])[(Y > 1) * 1])
WEIGHTS = np.random.default_rng(0).exponential(size=4000) * (np.arange(4000) % 7 > 0)
FAST_AUTOMATIC = {"learning_rate": 0.9, "max_leaf_nodes": 4, "n_iter_no_change": 1}


@pytest.fixture(scope="module", autouse=True)
def configure_dask():
    """Starts workers from the fork server, and disables monitoring that costs more than a fit."""
    start_fork_server()
    with dask.config.set(
        {
            "distributed.worker.multiprocessing-method": "forkserver",
            "distributed.worker.profile.enabled": False,
            "distributed.admin.tick.interval": "1s",
            "distributed.admin.system-monitor.interval": "10s",
            "distributed.admin.system-monitor.gil.enabled": False,
        }
    ):
        yield


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=3, **CLUSTER_OPTIONS) as cluster, Client(cluster) as client:
        yield client


def scatter_rows(client, table, boundaries, worker_indices):
    """Splits `table` at `boundaries` and sends partition i to worker `worker_indices[i]`."""
    addresses, parts = (
        sorted(client.nthreads()),
        [table[start:end] for start, end in pairwise([0, *boundaries, None])],
    )
    futures = [
        client.scatter([part], [addresses[index]], hash=False)[0]
        for part, index in zip(parts, worker_indices, strict=True)
    ]
    if isinstance(table, np.ndarray):
        return da.concatenate(
            [
                da.from_delayed(future, part.shape, part.dtype)
                for future, part in zip(futures, parts, strict=True)
            ]
        )
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(futures, table[:0], verify_meta=False)


def assert_matches_local_fit(estimator, table, local_table, y, **arguments):
    fitted = clone(estimator).fit(table, y, **arguments)
    local_arguments = dict(zip(arguments, dask.compute(*arguments.values()), strict=True))
    local = clone(estimator.to_local()).fit(local_table, y, **local_arguments)
    assert fitted.model_.to_bytes() == local.model_.to_bytes()
    np.testing.assert_equal(fitted.history_, local.history_)
    return fitted


@pytest.mark.parametrize(
    ("estimator", "y", "arguments"),
    [
        (GBDTRegressor(8, max_leaf_nodes=60, max_features=0.5), Y, {}),
        (
            GBDTRegressor(
                5,
                learning_rate=lambda index: 0.5 / (index + 1),
                grow_policy="depthwise",
                min_hessian_leaf=30,
                max_delta_step=1,
                max_features_per_tree=0.5,
                dropout_rate=0.5,
            ),
            Y,
            {},
        ),
        (
            GBDTRegressor(8, subsample=0.3, sampling="gradient"),
            np.append(Y[1:], 1e9),
            {"sample_weight": WEIGHTS},
        ),
        (
            GBDTRegressor(5, loss="poisson", monotonic_cst={"x": 1}, metric="mae"),
            np.abs(Y),
            {"offset": Y / 9},
        ),
        (
            GBDTRegressor(4, vector_leaves=True, max_bins=600, n_jobs=2),
            np.column_stack([Y, Y * Y]),
            {},
        ),
        (GBDTClassifier(30, **FAST_AUTOMATIC, class_weight="balanced"), LABELS, {}),
        (GBDTClassifier(effort="quick"), LABELS, {"sample_weight": WEIGHTS}),
        (
            GBDTRegressor(learning_rate=0.9, max_leaf_nodes=4, n_iter_no_change=1),
            Y,
            {"sample_weight": WEIGHTS},
        ),
    ],
)
def test_uneven_and_empty_partitions_match_local_fit(client, estimator, y, arguments):
    table = scatter_rows(client, FRAME, [1, 1, 1503, 1510, 3990], [2, 0, 0, 1, 0, 1])
    assert (
        assert_matches_local_fit(estimator, table, FRAME, y, **arguments).traffic_["workers"] == 3
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_partitions_of_large_table_match_local_fit(client, seed):
    local, X, y = make_problem(
        ["binary", "multiclass", "poisson"][seed], 150_000, seed, n_estimators=3
    )
    rng = np.random.default_rng(seed)
    table = scatter_rows(
        client, X, np.sort(rng.integers(len(X), size=5)), rng.integers(3 - seed, size=6)
    )
    estimator_class = GBDTRegressor if seed == 2 else GBDTClassifier
    assert_matches_local_fit(estimator_class(**local.get_params()), table, X, y)


def test_target_encoding_of_many_categories_matches_local_fit(client):
    """The sums of this many categories are sent in several messages."""
    X = pd.DataFrame({"id": pd.Categorical(np.arange(4000) % 1999)})
    estimator = GBDTRegressor(2, max_leaf_nodes=4, categorical_features=["id"])
    fitted = assert_matches_local_fit(estimator, scatter_rows(client, X, [1500], [0, 1]), X, Y)
    assert len(fitted.model_.categories[0]) == 1999


def test_sparse_linear_term_matches_local_fit(client):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.03, (900, 330)).astype(float)
    y = X @ rng.standard_normal(330) + rng.standard_normal(900)
    table = scatter_rows(client, X, [301, 302], [0, 1, 2])
    estimator = GBDTRegressor(learning_rate=0.5, max_leaf_nodes=4, n_iter_no_change=1)
    fitted = assert_matches_local_fit(estimator, table, X, y)
    assert fitted.chosen_["linear_columns"] > 64


def test_rotations_and_matrix_calibration_match_local_fit(client):
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=(600, 2))
    X = (rng.normal(size=(600, 1)) + 0.15 * residuals) * [1, 1.4]
    y = np.digitize(np.abs(residuals[:, 0] - residuals[:, 1]), [0.6, 1.4])
    table = scatter_rows(client, X, [201, 202], [0, 1, 2])
    estimator = GBDTClassifier(
        sketch_size=1,
        learning_rate=0.9,
        max_leaf_nodes=4,
        n_iter_no_change=1,
        validation_fraction=0.3,
    )
    assert assert_matches_local_fit(estimator, table, X, y).chosen_["rotations"] > 0


def test_worker_may_have_only_validation_rows(client):
    table, validation_table = (
        scatter_rows(client, FRAME[:3000], [900], [0, 1]),
        scatter_rows(client, FRAME[3000:], [9], [2, 2]),
    )
    estimator = GBDTRegressor(learning_rate=0.9, max_leaf_nodes=8, n_iter_no_change=1)
    fitted = assert_matches_local_fit(
        estimator, table, FRAME[:3000], Y[:3000], X_val=validation_table, y_val=Y[3000:]
    )
    assert 0 < fitted.n_iter_ == np.argmin(fitted.history_["validation"]["mse"])


def test_calibration_on_validation_rows_matches_local_fit(client):
    table = scatter_rows(client, FRAME[:1000], [300], [0, 1])
    validation_table = scatter_rows(client, FRAME[3000:], [9], [1, 2])
    y, weights = np.abs(Y), np.append(1e30, np.ones(999))
    estimator = GBDTRegressor(loss="poisson", effort="quick", **FAST_AUTOMATIC)
    assert_matches_local_fit(
        estimator,
        table,
        FRAME[:1000],
        y[:1000],
        sample_weight=weights,
        X_val=validation_table,
        y_val=y[3000:],
    )


def test_parquet_features_and_labels_align_when_dask_fuses_partitions(client, tmp_path):
    for index in range(4):
        FRAME.assign(y=Y)[1000 * index :][:1000].to_parquet(tmp_path / f"{index}.parquet")
    frame = dd.read_parquet(tmp_path)
    fitted = GBDTRegressor(3).fit(frame.drop(columns="y"), frame["y"])
    assert fitted.model_.to_bytes() == gbdt.GBDTRegressor(3).fit(FRAME, Y).model_.to_bytes()


def test_predictions_are_lazy_and_follow_the_partitions(client):
    frame = dd.from_pandas(FRAME.assign(y=LABELS), npartitions=3)
    X = frame.drop(columns="y")
    fitted = GBDTClassifier(4, verbose=True).fit(X, frame["y"])
    local = gbdt.GBDTClassifier(4).fit(FRAME, LABELS)
    for method in ("predict", "predict_proba", "decision_function"):
        lazy = getattr(fitted, method)(X)
        assert lazy.numblocks[0] == 3
        np.testing.assert_array_equal(lazy.compute(), getattr(local, method)(FRAME))
    first_rounds = fitted.predict_proba(X, n_rounds=2).compute()
    np.testing.assert_array_equal(first_rounds, local.predict_proba(FRAME, n_rounds=2))
    assert fitted.score(X, frame["y"]) == local.score(FRAME, LABELS)
    np.testing.assert_array_equal(fitted.predict(FRAME), local.predict(FRAME))


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"loss": "huber"}, Y, "loss='huber'"),
        ({"checkpoint_path": "unused"}, Y, "checkpoint_path"),
        ({"cv": 3}, Y, "cv cannot"),
        ({}, np.append(Y[1:], np.nan), "y is missing.*row 3999"),
        ({}, Y[1:], "3999 rows"),
        ({}, "y", "each row"),
    ],
)
def test_unsupported_parameter_or_invalid_target_is_named_in_error(client, parameters, y, message):
    with pytest.raises(ValueError, match=message):
        GBDTRegressor(2, **parameters).fit(scatter_rows(client, FRAME, [2000], [0, 1]), y)


SMALL_FRAME, SMALL_Y, SMALL_WEIGHTS = FRAME[:600], Y[:600], WEIGHTS[:600]
GRADES = np.digitize(SMALL_Y, [0, 1, 2])
SORTED_IDS, SHUFFLED_IDS = np.arange(600) // 17, np.char.add("q", (np.arange(600) % 41).astype(str))


def scatter_small_frame(client):
    return scatter_rows(client, SMALL_FRAME, [1, 1, 250, 430], [2, 0, 0, 1, 0])


@pytest.mark.parametrize(
    ("estimator", "y", "arguments"),
    [
        (
            GBDTClassifier(4, metric=["auc", "average_precision"], early_stopping=True),
            SMALL_Y > 1,
            {"sample_weight": SMALL_WEIGHTS, "groups": SHUFFLED_IDS},
        ),
        (GBDTRegressor(**FAST_AUTOMATIC, time_limit=1e6), SMALL_Y, {"groups": SORTED_IDS}),
        (GBDTClassifier(2, metric=["auc", "f1"]), GRADES, {"sample_weight": SMALL_WEIGHTS}),
        (GBDTRegressor(2, metric=["mape", "rmsle"]), np.exp(SMALL_Y), {}),
        (
            GBDTRegressor(2, loss="aft", metric=["concordance", "interval_accuracy"]),
            np.exp(np.column_stack([SMALL_Y, SMALL_Y + GRADES % 2])),
            {},
        ),
        (GBDTRanker(3, metric=["ndcg@3", "map@5"]), GRADES, {"qid": SORTED_IDS}),
        (GBDTRanker(2, loss="map", early_stopping=True), GRADES // 2, {"qid": SORTED_IDS}),
        (GBDTRanker(2, loss="pairwise"), SMALL_Y, {"qid": SHUFFLED_IDS}),
        (
            GBDTRanker(**FAST_AUTOMATIC),
            GRADES,
            {"qid": SHUFFLED_IDS, "sample_weight": SMALL_WEIGHTS},
        ),
    ],
)
def test_groups_queries_and_rank_metrics_span_workers(client, estimator, y, arguments):
    assert_matches_local_fit(estimator, scatter_small_frame(client), SMALL_FRAME, y, **arguments)


def test_ranker_score_matches_local_score(client):
    frame = dd.from_pandas(SMALL_FRAME.assign(y=GRADES, qid=SORTED_IDS), npartitions=3)
    X = frame.drop(columns=["y", "qid"])
    fitted = GBDTRanker(2).fit(X, frame["y"], qid=frame["qid"])
    expected = gbdt.GBDTRanker(2).fit(SMALL_FRAME, GRADES, qid=SORTED_IDS)
    assert fitted.score(X, frame["y"], qid=frame["qid"]) == expected.score(
        SMALL_FRAME, GRADES, qid=SORTED_IDS
    )


def test_callbacks_run_on_the_client_and_control_all_workers(client, capsys):
    def fit_with_callback(estimator, table):
        rounds = []

        def record_round(progress):
            rounds.append((progress.number, progress.metrics))
            progress.set_learning_rate(0.5 / progress.number)
            return progress.number == 4

        estimator.fit(table, SMALL_Y, callbacks=record_round, eval_sets={"all": (table, -SMALL_Y)})
        return rounds, estimator.model_.to_bytes(), capsys.readouterr().err

    table = scatter_small_frame(client)
    expected = fit_with_callback(gbdt.GBDTRegressor(9, log_period=2), SMALL_FRAME)
    assert fit_with_callback(GBDTRegressor(9, log_period=2), table) == expected
    with pytest.raises(ZeroDivisionError):
        GBDTRegressor(9).fit(table, SMALL_Y, callbacks=lambda _: 1 / 0)


def test_time_limit_stops_all_workers_at_the_same_round(client):
    table = scatter_small_frame(client)
    with pytest.raises(TimeoutError, match="time_limit"):
        GBDTRegressor(time_limit=1e-9).fit(table, SMALL_Y)
    fitted = GBDTRegressor(10**6, time_limit=2).fit(table, SMALL_Y)
    expected = gbdt.GBDTRegressor(fitted.n_iter_).fit(SMALL_FRAME, SMALL_Y)
    assert fitted.model_.to_bytes() == expected.model_.to_bytes()


def set_worker_status(status, dask_worker):
    dask_worker.memory_manager.memory_pause_fraction = False  # prevents automatic resumption
    dask_worker.status = status


@pytest.mark.parametrize("worker_index", [0, 1])
def test_paused_worker_raises_after_the_timeout(client, monkeypatch, worker_index):
    monkeypatch.setattr(_job, "_STALL_TIMEOUT_SECONDS", 2.0)
    table = scatter_rows(client, FRAME, [2000], [0, 1]).persist()
    address = sorted(client.nthreads())[worker_index]
    run_attempt = _job._run_attempt

    def pause_and_run_attempt(*arguments):
        client.run(set_worker_status, Status.paused, workers=[address])
        return run_attempt(*arguments)

    try:
        with monkeypatch.context() as patch:
            patch.setattr(_job, "_run_attempt", pause_and_run_attempt)
            with pytest.raises(ClusterError, match=f"paused worker {address}"):
                GBDTRegressor(2).fit(table, Y)
    finally:
        client.run(set_worker_status, Status.running, workers=[address])
    monkeypatch.undo()
    assert_matches_local_fit(GBDTRegressor(2), table, FRAME, Y)


def test_negative_verbose_is_silent(client, capfd):
    GBDTRegressor(2, verbose=-1).fit(scatter_rows(client, FRAME, [2000], [0, 1]), Y)
    assert "Boosting" not in capfd.readouterr().err


class PidRecordingRegressor(DecisionTreeRegressor):
    def fit(self, X, y, sample_weight=None):
        self.process_ = os.getpid()
        return super().fit(X, y, sample_weight)


def test_joblib_backend_distributes_trees_base_estimators_and_folds(client):
    X = FRAME[["x", "z"]].to_numpy()
    forest = RandomForestRegressor(7, oob_score=True, oob_importance=True, random_state=0)
    stack = StackingRegressor(
        [("a", PidRecordingRegressor(max_depth=4)), ("b", gbdt.GBDTRegressor(9))], cv=3
    )
    estimators = forest, BaggingRegressor(PidRecordingRegressor(max_depth=3), 6), stack
    initial_task_count = sum(
        client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    )
    with joblib.parallel_config("dask"):
        remote = [clone(forest).fit(X, Y)]
        final_task_count = sum(
            client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        )
        remote += [clone(estimator).fit(X, Y) for estimator in estimators[1:]]
    assert final_task_count - initial_task_count >= 3
    for remote_estimator, estimator in zip(remote, estimators, strict=True):
        np.testing.assert_array_equal(remote_estimator.predict(X), estimator.fit(X, Y).predict(X))
    np.testing.assert_array_equal(remote[0].oob_errors_, forest.oob_errors_)
    base_estimators = remote[1].estimators_ + remote[2].named_estimators_["a"]
    assert {base_estimator.process_ for base_estimator in base_estimators} <= set(
        client.run(os.getpid).values()
    )


def test_workers_of_a_tls_cluster_exchange_small_and_large_messages():
    with Client(n_workers=2, security=True, **CLUSTER_OPTIONS) as client:
        assert all(address.startswith("tls://") for address in client.nthreads())
        table = scatter_rows(client, FRAME, [2000], [0, 1])
        traffic = assert_matches_local_fit(
            GBDTRegressor(3, max_bins=2000), table, FRAME, Y
        ).traffic_
        assert traffic["bytes"] > traffic["exchanges"] * _communicator._MAX_INLINE_SIZE


def install_kill_hook(tree_count):
    """Patches this worker to send itself SIGKILL after it checkpoints `tree_count` trees."""
    save_checkpoint = _communicator.DaskCommunicator.save_checkpoint

    def checkpoint_and_kill(self, tree):
        save_checkpoint(self, tree)
        if len(self.trees) == tree_count:
            os.kill(os.getpid(), signal.SIGKILL)

    _communicator.DaskCommunicator.save_checkpoint = checkpoint_and_kill


def test_killed_worker_resumes_training_or_raises_if_data_is_lost():
    _, X, y = make_problem("multiclass", 4000)
    estimator = GBDTClassifier(12, max_leaf_nodes=4, early_stopping=True, subsample=0.7)
    with Client(n_workers=2, **CLUSTER_OPTIONS) as client:
        table = da.from_array(X, (500, -1)).map_blocks(np.copy).persist()
        client.rebalance()
        client.run(install_kill_hook, 22, workers=[min(client.nthreads())])
        rounds = []
        fitted = assert_matches_local_fit(
            estimator, table, X, y, callbacks=lambda progress: rounds.append(progress.number)
        )
        assert 21 <= fitted.traffic_["recalled_trees"] <= 22
        assert rounds == 2 * [*range(1, 13)]  # once on the cluster, and once in the local fit

        client.wait_for_workers(2)
        client.run(install_kill_hook, 5, workers=[min(client.nthreads())])
        with pytest.raises(ClusterError, match="cannot rebuild"):
            estimator.fit(scatter_rows(client, X, [1800], [0, 1]), y)


@pytest.mark.parametrize(
    ("kind", "estimator"),
    [
        ("mixed_entities", GBDTClassifier(effort="quick")),
        ("jitter", GBDTClassifier(40, early_stopping=True)),
        ("copies_with_id", GBDTClassifier(learning_rate=0.4, n_iter_no_change=3)),
    ],
)
def test_inferred_groups_span_workers(client, kind, estimator):
    X, y, units = make_repeated_rows(kind, 150)
    X["category"] = pd.Categorical(units % 40)
    table = scatter_rows(client, X, [50, 200, 330], [2, 0, 2, 1])
    fitted = assert_matches_local_fit(
        estimator, table, X, y, sample_weight=1 + np.arange(len(y)) % 3
    )
    (validation_loss,) = fitted.history_["validation"].values()
    assert validation_loss.min() > 0.35


@pytest.mark.parametrize("loss", ["squared_error", "tweedie"])
def test_text_dates_and_outliers_match_local_fit(client, loss):
    rng = np.random.default_rng(0)
    words = rng.choice([f"word{index}" for index in range(40)], (500, 6))
    X = pd.DataFrame(
        {
            "note": [" ".join(row) for row in words],
            "time": pd.date_range("2024", periods=500, freq="7h", tz="Europe/Oslo"),
        }
    )
    y = 2.0 * (words == "word1").any(axis=1) + (X["time"].dt.hour.to_numpy() < 8) + rng.random(500)
    y[5] = 1e5
    estimator = GBDTRegressor(loss=loss, effort="quick", learning_rate=0.5, n_iter_no_change=2)
    table = scatter_rows(client, X, [1, 200, 330], [2, 0, 2, 1])
    fitted = assert_matches_local_fit(
        estimator, table, X, y, sample_weight=1 + np.arange(len(y)) % 3
    )
    assert {"text_score", "date_part"} <= {
        node["kind"] for node in fitted.model_._to_graph()["nodes"]
    }
    assert next(iter(fitted.history_["validation"])).startswith("clipped_")
