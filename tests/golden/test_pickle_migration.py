"""Pickles reference public import paths, and pickles of state version 0 are migrated.

state_version_0.pickle contains pickles of the classes and attributes that d99ddc2/ lacks, with
their predictions for `X` and their bootstrap samples. It must never be rewritten.
"""

import importlib
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gbdt
from gbdt._runtime import pickling
from tests.golden.write import predict_rows
from tests.support.peer_versions import require_sklearn_before_1_10
from tests.support.subprocesses import run_preloaded_python

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

GOLDEN_DIRECTORY = Path(__file__).parent
GOLDEN = pickle.loads((GOLDEN_DIRECTORY / "state_version_0.pickle").read_bytes())
ALL_ROWS = pd.read_parquet(GOLDEN_DIRECTORY / "d99ddc2" / "rows.parquet")
X = ALL_ROWS[["a", "b"]].fillna(0).iloc[:60]
LABELS = (X["a"] > X["a"].median()).astype(int).to_numpy()


@pytest.fixture(autouse=True)
def enter_golden_directory(monkeypatch):
    """The Parquet dataset has a relative path."""
    monkeypatch.chdir(GOLDEN_DIRECTORY)


def load_golden(name):
    return pickle.loads(GOLDEN["pickles"][name])


@pytest.mark.parametrize("package_name", ["gbdt", "gbdt.dask", "bagging", "stacking"])
def test_public_classes_pickle_by_public_path(package_name):
    package = importlib.import_module(package_name)
    for name in package.__all__:
        if isinstance(cls := getattr(package, name), type):
            assert pickle.dumps(cls, 0).startswith(f"c{package_name}\n{name}\n".encode())


@pytest.mark.parametrize("name", GOLDEN["pickles"])
def test_migrated_object_repickles_without_released_paths(name):
    migrated = load_golden(name)
    data = pickle.dumps(migrated, 0)
    assert [path for path in pickling._RELEASED_MODULES if f"c{path}\n".encode() in data] == []
    assert type(pickle.loads(data)) is type(migrated)
    if name.startswith("unfitted_"):
        assert vars(migrated) == vars(type(migrated)())


@pytest.mark.parametrize("name", GOLDEN["predictions"])
def test_migrated_estimator_predicts_as_before(name):
    predictions = predict_rows(load_golden(name), X)
    np.testing.assert_allclose(predictions, GOLDEN["predictions"][name], 1e-12, 1e-12)


@pytest.mark.parametrize("name", ["class_weight", "multilabel", "meta_classifier", "adaboost"])
def test_migrated_booster_has_the_attributes_of_a_new_fit(name):
    migrated = load_golden(name)
    y = np.column_stack([LABELS, 1 - LABELS]) if name == "multilabel" else LABELS
    assert vars(migrated).keys() == vars(clone(migrated).fit(X, y)).keys()


@pytest.mark.parametrize("name", GOLDEN["samples"])
def test_migrated_ensemble_keeps_its_samples_and_continues_training(name):
    ensemble = load_golden(name)
    np.testing.assert_equal(ensemble.estimators_samples_, GOLDEN["samples"][name])
    if name == "oob_bagging":
        require_sklearn_before_1_10()
    unmigrated = clone(ensemble).set_params(n_estimators=6)
    for model in (ensemble.set_params(n_estimators=6), unmigrated):
        model.fit(X, LABELS, np.arange(60) % 3, groups=np.arange(60) // 2)
    assert vars(ensemble).keys() == vars(unmigrated).keys()
    assert ensemble.oob_score_ == unmigrated.oob_score_


def test_migrated_stack_names_the_learner_that_prevents_saving(tmp_path):
    with pytest.raises(TypeError, match="'frozen'"):
        load_golden("frozen_stack").save(tmp_path / "stack.gbdt")


def test_migrated_datasets_keep_their_rows():
    assert load_golden("subset").shape == (30, 2)
    np.testing.assert_array_equal(load_golden("batches").kept["b"], X["b"])
    np.testing.assert_array_equal(load_golden("parquet").kept["b"], ALL_ROWS["b"])


@pytest.mark.parametrize("stem", ["booster_auto", "forest", "stack_native"])
def test_released_pickle_loads_before_any_import(stem):
    path = GOLDEN_DIRECTORY / "d99ddc2" / f"{stem}.pickle"
    code = f"import pickle; print(type(pickle.load(open({str(path)!r}, 'rb'))).__module__)"
    assert run_preloaded_python(code) in ("gbdt", "bagging", "stacking")


def test_migration_tables_name_existing_objects():
    for module_name in pickling._RELEASED_MODULES:
        assert not hasattr(importlib.import_module(module_name), "__file__")
    for path in pickling._RELEASED_ATTRIBUTES:
        cls = pickling._import_object(path)
        assert f"{cls.__module__}.{cls.__qualname__}" == path
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("gbdt._never_released")


def test_newer_state_version_is_rejected():
    state = gbdt.GBDTRegressor().__getstate__()
    assert state["_state_version"] == pickling.STATE_VERSION
    with pytest.raises(pickle.UnpicklingError, match="upgrade"):
        gbdt.GBDTRegressor().__setstate__(state | {"_state_version": pickling.STATE_VERSION + 1})
