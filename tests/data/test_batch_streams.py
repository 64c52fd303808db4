"""Training from batches produces the same model as training in memory."""

import pickle
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from bagging import RandomForestRegressor
from gbdt import Dataset, GBDTClassifier, GBDTRegressor, load
from gbdt._cli import labeled_data, main
from tests.support.datasets import make_mixed_frame, make_problem

FRAME, Y = make_mixed_frame(3000)


def split_batches(table, boundaries=(0, 1, 1, 700, 2001, None)):
    return [table[start:end] for start, end in pairwise(boundaries)]


def fit_model_bytes(estimator, *arguments, **keywords):
    return clone(estimator).fit(*arguments, **keywords).model_.to_bytes()


@pytest.fixture(
    scope="module",
    params=[
        GBDTRegressor(),
        GBDTRegressor(9, subsample=0.5),
        GBDTRegressor(cv=3, effort="quick"),
        RandomForestRegressor(3, random_state=0),
    ],
)
def in_memory_estimator(request):
    return clone(request.param).fit(FRAME, Y)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.record_batch])
def test_batched_dataset_matches_in_memory_model(in_memory_estimator, container):
    dataset = Dataset.from_batches(split_batches(container(FRAME.assign(y=Y))), keep="y")
    fitted = clone(in_memory_estimator).fit(dataset, dataset.kept["y"])
    assert fitted.model_.to_bytes() == in_memory_estimator.model_.to_bytes()
    np.testing.assert_array_equal(fitted.predict(dataset), fitted.predict(FRAME))


@pytest.mark.parametrize("seed", range(3))
def test_sampled_bin_thresholds_and_rare_values_are_independent_of_batching(seed, tmp_path):
    estimator, X, y = make_problem("binary", 70_000, seed, n_estimators=3)
    X[-25:, -1], y[-25:] = 2, 1
    boundaries = [0, *np.sort(np.random.default_rng(seed).integers(len(X), size=9)), None]
    dataset = Dataset.from_batches(lambda: iter(split_batches(X, boundaries)), directory=tmp_path)
    assert fit_model_bytes(estimator, dataset, y) == fit_model_bytes(estimator, X, y)
    assert not list(tmp_path.iterdir())


def test_bins_are_memory_mapped_from_directory(tmp_path):
    dataset = Dataset.from_batches(
        [np.random.default_rng(0).random((50_000, 4))], directory=tmp_path
    )
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) in maps.read()
    del dataset
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) not in maps.read()


def test_parquet_dataset_supports_pickle_cv_validation_and_warm_start(tmp_path):
    full_frame = FRAME.assign(y=Y, id=0).set_axis(np.arange(3000) ** 2)
    for index, part in enumerate(split_batches(full_frame, (0, 900, None))):
        part.to_parquet(tmp_path / f"{index}.parquet", row_group_size=400)
    dataset = pickle.loads(pickle.dumps(Dataset.from_parquet(tmp_path, keep=["y", "id"])))
    assert dataset.shape == FRAME.shape
    estimator = GBDTRegressor(effort="quick")
    np.testing.assert_array_equal(
        cross_val_score(estimator, dataset, Y, cv=2),
        cross_val_score(estimator, Dataset(FRAME), Y, cv=2),
    )
    assert fit_model_bytes(
        GBDTRegressor(), FRAME[:999], Y[:999], X_val=dataset, y_val=Y
    ) == fit_model_bytes(GBDTRegressor(), FRAME[:999], Y[:999], X_val=FRAME, y_val=Y)
    initial_models = [GBDTRegressor(3, warm_start=True).fit(X, Y) for X in (dataset, FRAME)]
    continued_models = [
        model.set_params(n_estimators=6).fit(X, Y)
        for model, X in zip(initial_models, (dataset, FRAME), strict=True)
    ]
    assert continued_models[0].model_.to_bytes() == continued_models[1].model_.to_bytes()
    assert Dataset.from_parquet(tmp_path, columns=["x"], keep="y").shape == (3000, 1)


def test_column_missing_in_one_batch_keeps_its_type():
    batches = [
        pd.DataFrame({"text": [np.nan, np.nan], "number": [1.0, 2.0]}),
        pd.DataFrame({"number": [None, None], "text": ["a", "b"]}),
    ]
    model = GBDTClassifier(1).fit(Dataset.from_batches(batches), [0, 1, 0, 1]).model_
    assert model.categories == {0: ["a", "b"]}


def test_files_with_different_dtypes_match_their_concatenation(tmp_path):
    first = pd.DataFrame(
        {"a": np.float32([1, 2]), "b": np.int8([1, 2]), "y": pd.Categorical(["p", None])}
    )
    second = pd.DataFrame({"a": [2 + 1e-9, 4], "b": [500, 0.5], "y": pd.Categorical(["q", "p"])})
    (directory := tmp_path / "run=3").mkdir()
    for name, frame in (("1.parquet", first), ("2.parquet", second)):
        frame.to_parquet(directory / name)
    dataset = Dataset.from_parquet(sorted(directory.iterdir()), keep="y")
    assert dataset.kept["y"].tolist() == ["p", None, "q", "p"]
    full_frame = pd.concat([first, second]).drop(columns="y")
    assert fit_model_bytes(GBDTRegressor(2), dataset, [0, 1, 5, 2]) == fit_model_bytes(
        GBDTRegressor(2), full_frame, [0, 1, 5, 2]
    )


def fit_parquet_model_bytes(paths):
    dataset = Dataset.from_parquet(paths, keep="y")
    return fit_model_bytes(GBDTRegressor(3), dataset, dataset.kept["y"])


def test_parquet_parts_with_different_schemas_match_single_frame(tmp_path):
    rng = np.random.default_rng(0)
    days = np.datetime64("2024-01-01", "ms") + rng.integers(300, size=200).astype("m8[D]")
    full_frame = pd.DataFrame(
        {"text": rng.choice(list("abc"), 200), "day": days, "y": np.arange(200.0)}
    )
    full_frame[:100].to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({name: [] for name in full_frame}).to_parquet(tmp_path / "2.parquet")
    last_part = full_frame[100:].set_axis(np.arange(100) ** 2).astype({"text": "category"})
    last_part.assign(day=last_part.day.dt.date).iloc[:, ::-1].to_parquet(tmp_path / "3.parquet")
    assert fit_parquet_model_bytes(tmp_path) == fit_model_bytes(
        GBDTRegressor(3), full_frame.drop(columns="y"), full_frame.y
    )


@pytest.mark.parametrize(
    "values",
    [
        [False, True],
        [0.5, 1.5],
        [7, 2**40],
        ["01", "02"],
        ["New York", "São/Paulo"],
        [date(2024, 1, 1), date(2024, 1, 2)],
    ],
    ids=str,
)
@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_hive_partition_key_keeps_its_type(tmp_path, values, writer):
    full_frame = pd.DataFrame(
        {"x": np.arange(100) % 7, "k": np.repeat(values, 50), "y": np.arange(100)}
    )
    if writer == "pandas":
        full_frame.to_parquet(tmp_path, partition_cols=["k"])
    else:
        pl.from_pandas(full_frame).write_parquet(tmp_path, partition_by="k")
    for paths in (tmp_path, tmp_path.glob("*/*")):
        dataset = Dataset.from_parquet(paths, keep="y")
        model = GBDTRegressor(1, learning_rate=1, max_depth=1).fit(dataset, dataset.kept["y"])
        np.testing.assert_allclose(model.predict(full_frame), np.repeat([24.5, 74.5], 50))


@pytest.mark.parametrize(
    ("name", "second_part", "message"),
    [
        ("b", {"X": [1], "y": [1]}, "b has no column 'x'"),
        ("b", {"x": ["1"], "y": [1]}, "'x' has type int64 in .*a, but .*string in .*b"),
        ("k=1/b", {"x": [1], "y": [1]}, "a is in no directory k="),
        ("_delta_log/b", {"x": [1], "y": [1]}, "Delta table"),
    ],
)
def test_incompatible_parquet_parts_are_named_in_error(tmp_path, name, second_part, message):
    with pytest.raises(ValueError, match="no Parquet file with rows"):
        fit_parquet_model_bytes(tmp_path)
    pd.DataFrame({"x": [1], "y": [1]}).to_parquet(tmp_path / "a")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    pd.DataFrame(second_part).to_parquet(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        fit_parquet_model_bytes(tmp_path)


def test_invalid_batch_stream_raises(tmp_path):
    sizes = iter([10, 20, 30])
    cases = {
        "several times": lambda: Dataset.from_batches(iter([FRAME])),
        "another number": lambda: Dataset.from_batches(lambda: [FRAME[: next(sizes)]]),
        "differ in their columns": lambda: Dataset.from_batches([FRAME, FRAME[["x"]]]),
        "only some": lambda: Dataset.from_batches([FRAME[["x"]], FRAME[["z"]]]),
        "one type": lambda: Dataset.from_batches([FRAME, FRAME.assign(many=1)]),
        "no rows": lambda: Dataset.from_batches([]),
        "no column 'y'": lambda: Dataset.from_batches([FRAME], keep="y"),
        "not a directory": lambda: Dataset.from_batches([FRAME], directory=tmp_path / "none"),
    }
    for message, call in cases.items():
        with pytest.raises((ValueError, TypeError, OSError), match=message):
            call()


def test_cli_streams_file_larger_than_cache_and_matches_python(tmp_path, monkeypatch):
    monkeypatch.setattr(labeled_data, "CACHE_SIZE", 50_000)
    monkeypatch.setattr("gbdt._data.parquet._BATCH_VALUE_COUNT", 1)
    weights = np.arange(3000) % 3
    FRAME.assign(y=Y, w=weights).to_parquet(path := tmp_path / "rows.parquet")
    assert (
        main(["train", str(path), "--target", "y", "--weight", "w", "-o", str(tmp_path / "m")]) == 0
    )
    np.testing.assert_array_equal(
        load(tmp_path / "m").predict(FRAME), GBDTRegressor().fit(FRAME, Y, weights).predict(FRAME)
    )
