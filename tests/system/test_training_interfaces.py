"""Evaluation sets, leaf refits and interval labels from the command line and the C API."""

import ctypes as C
import json

import numpy as np
import pytest
from sklearn.metrics import mean_squared_error

import gbdt
from tests.support import libgbdt
from tests.support.cli import HOUSES, MODEL, PRICE, TABLE, TRAIN, format_csv, write_file


class MetricValue(C.Structure):
    _fields_ = [("set_name", C.c_char_p), ("metric_name", C.c_char_p), ("value", C.c_double)]


RoundCallback = C.CFUNCTYPE(C.c_int, C.c_size_t, C.POINTER(MetricValue), C.c_size_t, C.c_void_p)


def test_command_logs_and_reports_each_eval_set(run_cli):
    write_file(format_csv())
    write_file(format_csv(TABLE[:50]), "first.csv")
    options = "--target", "price", "--eval-set", "first.csv", "--log-period", "10"
    messages = run_cli(*TRAIN, *options).err
    expected = f"first.csv mse {mean_squared_error(PRICE[:50], MODEL.predict(HOUSES[:50])):.6g}"
    assert f"Round 20: {expected}" in messages
    assert f"20 rounds, {expected}." in messages


def test_command_refits_leaves(run_cli):
    MODEL.save("old.gbdt")
    write_file(format_csv(TABLE.assign(price=2 * PRICE)))
    options = "--init-model", "old.gbdt", "--refit-decay", "0.5", "--learning-rate", "0.1"
    run_cli("train", "data.csv", "-o", "new.gbdt", "--target", "price", *options)
    expected = gbdt.refit_leaves(MODEL, HOUSES, 2 * PRICE, decay=0.5, learning_rate=0.1)
    np.testing.assert_array_equal(gbdt.load("new.gbdt").predict(HOUSES), expected.predict(HOUSES))


def test_command_trains_and_evaluates_censored_times(run_cli):
    bounds = np.c_[PRICE, np.where(HOUSES.garden, np.inf, PRICE)]
    write_file(format_csv(HOUSES.assign(lower=bounds[:, 0], upper=bounds[:, 1])))
    run_cli(*TRAIN, "--target", "lower,upper", "--loss", "aft", "--aft-distribution", "extreme")
    expected = gbdt.GBDTRegressor(20, loss="aft", aft_distribution="extreme", metric="aft_nll")
    expected_loss = expected.fit(HOUSES, bounds).history_["training"]["aft_nll"][-1]
    metrics = json.loads(run_cli("evaluate", "new.gbdt", "data.csv", "--json").out)
    assert metrics["aft_nll"] == pytest.approx(expected_loss)


def test_c_api_reports_eval_sets_to_a_callback_and_refits_leaves():
    X = np.random.default_rng(0).normal(size=(200, 2))
    labels, new_labels = np.where(X.T > 0, "yes", "no")
    table, reports = libgbdt.make_dense_table(X), []
    training, new_examples = (libgbdt.make_examples(table, y) for y in (labels, new_labels))

    def record_round(round_count, metrics, metric_count, context):
        reports.extend((m.set_name, m.metric_name, m.value) for m in metrics[:metric_count])
        return round_count == 3

    settings, callback = libgbdt.Handle("settings_create"), RoundCallback(record_round)
    libgbdt.call_function("settings_set", settings, "n_estimators", "9")
    libgbdt.call_function("settings_set", settings, "learning_rate", "0.1")
    libgbdt.call_function("settings_add_eval_set", settings, "new", new_examples)
    libgbdt.call_function("settings_set_round_callback", settings, callback, None)
    model = libgbdt.Handle("train", 1, training, None, settings, None)
    expected = gbdt.GBDTClassifier(3).fit(X, labels, eval_sets={"new": (X, new_labels)})
    assert reports == [(b"new", b"log_loss", v) for v in expected.history_["new"]["log_loss"][1:]]
    refitted = libgbdt.Handle("model_refit_leaves", model, new_examples, 0.5, settings, None)
    expected_bytes = expected.refit_leaves(X, new_labels, decay=0.5).model_.to_bytes()
    assert libgbdt.serialize_model(refitted) == expected_bytes
