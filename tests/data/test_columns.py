"""How the values of an array are read, binned and routed."""

import tracemalloc

import numpy as np
import pytest

from bagging import RandomForestRegressor
from gbdt import GBDTClassifier, GBDTRegressor

rng = np.random.default_rng(0)
INTEGER_TABLE = rng.integers(0, 100, size=(1500, 4))
TARGET = INTEGER_TABLE[:, 0] * INTEGER_TABLE[:, 1] / 1000 + rng.normal(size=1500)


def get_thresholds(estimator, column=0):
    trees = estimator.model_.trees()
    return np.unique(
        np.concatenate([tree["threshold"][tree["column"] == column] for tree in trees])
    )


def generate_layouts(tmp_path):
    for dtype in [
        "i1",
        "u1",
        "i2",
        "u2",
        "i4",
        "u4",
        "i8",
        "u8",
        "f2",
        "f4",
        "f8",
        ">f8",
        ">i2",
        "g",
        "O",
    ]:
        yield INTEGER_TABLE.astype(dtype)
    yield np.asfortranarray(INTEGER_TABLE)
    yield np.repeat(INTEGER_TABLE, 3, axis=1)[:, ::3]
    yield INTEGER_TABLE[::-1, ::-1].copy()[::-1, ::-1]
    yield np.frombuffer(b"\0" + INTEGER_TABLE.tobytes(), INTEGER_TABLE.dtype, offset=1).reshape(
        INTEGER_TABLE.shape
    )
    np.save(tmp_path / "table.npy", INTEGER_TABLE)
    yield np.load(tmp_path / "table.npy", mmap_mode="r")
    yield INTEGER_TABLE.tolist()


def test_model_is_independent_of_dtype_order_and_strides(tmp_path):
    expected = GBDTRegressor(5).fit(INTEGER_TABLE, TARGET)
    for X in generate_layouts(tmp_path):
        assert GBDTRegressor(5).fit(X, TARGET).model_.to_bytes() == expected.model_.to_bytes()
        np.testing.assert_array_equal(expected.predict(X), expected.predict(INTEGER_TABLE))


def test_every_half_precision_value_is_read_exactly():
    X = np.arange(1 << 16, dtype=np.uint16).view(np.float16)[:, None]
    y = np.arange(len(X)) % 1000
    float16_model, float64_model = (
        GBDTRegressor(3).fit(table, y) for table in (X, X.astype(np.float64))
    )
    assert float16_model.model_.to_bytes() == float64_model.model_.to_bytes()


def test_strided_int8_array_is_not_copied():
    X = rng.integers(0, 9, size=(100_000, 40), dtype=np.int8)[:, ::2]
    y = X[:, 0].astype(float)
    tracemalloc.start()
    GBDTRegressor(2).fit(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < X.size / 4


def test_masked_values_are_missing():
    masked = np.ma.masked_less(INTEGER_TABLE, 10)
    models = [
        GBDTRegressor(3).fit(X, TARGET)
        for X in (masked, np.where(INTEGER_TABLE < 10, np.nan, INTEGER_TABLE))
    ]
    assert models[0].model_.to_bytes() == models[1].model_.to_bytes()


@pytest.mark.parametrize("majority_side", [-1, 1])
@pytest.mark.parametrize("use_weights", [False, True])
def test_nan_unseen_in_training_goes_to_child_with_larger_weight(majority_side, use_weights):
    x = np.repeat([majority_side, -majority_side], [300, 700] if use_weights else [700, 300]) + 5.0
    weights = np.where(x == majority_side + 5, 9, 1) if use_weights else None
    model = GBDTRegressor(50).fit(x[:, None], x, weights)
    assert model.predict([[np.nan]]) == model.predict([[majority_side + 5]])


@pytest.mark.parametrize("equivalent_value", [-2.0, 2.0])
def test_default_direction_of_missing_values_is_learned(equivalent_value):
    x = rng.normal(size=2000)
    x[:200] = np.nan
    model = GBDTClassifier(30).fit(x[:, None], np.nan_to_num(x, nan=equivalent_value) > 0)
    assert model.predict([[np.nan], [-2], [2]]).tolist() == [equivalent_value > 0, False, True]


@pytest.mark.parametrize("non_missing_values", [rng.normal(size=1000), np.ones(1000)])
def test_missingness_split_sends_all_non_missing_values_to_one_child(non_missing_values):
    x = np.concatenate([non_missing_values, np.full(400, np.nan)])[:, None]
    model = GBDTRegressor(60).fit(x, np.isnan(x[:, 0]) * 1.0)
    X_test = np.array([-np.inf, -100, 0, 100, np.inf, np.nan])[:, None]
    np.testing.assert_allclose(model.predict(X_test), [0, 0, 0, 0, 0, 1], atol=0.01)


def test_infinite_and_subnormal_values_keep_their_order():
    max_float, min_subnormal = np.finfo(float).max, 5e-324
    values = np.array(
        [
            -np.inf,
            -max_float,
            -min_subnormal,
            0,
            min_subnormal,
            1,
            np.nextafter(1, 2),
            max_float,
            np.inf,
        ]
    )
    X, y = np.repeat(values, 30)[:, None], np.repeat(np.arange(9.0), 30)
    predicted = GBDTRegressor(100).fit(X, y).predict(values[:, None])
    np.testing.assert_allclose(predicted, np.arange(9), atol=1e-3)


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_epoch_seconds_keep_their_precision(dtype):
    seconds = rng.integers(0, 60, 2000)
    X = (1_700_000_000 + seconds).astype(dtype)[:, None]
    assert GBDTClassifier(20).fit(X, seconds >= 30).score(X, seconds >= 30) == 1


@pytest.mark.parametrize("estimator_class", [GBDTClassifier, GBDTRegressor])
def test_rare_value_in_large_table_is_splittable(estimator_class):
    x = rng.integers(0, 50, 1_000_000).astype(np.float32)
    rare_indices = rng.choice(len(x), 20, replace=False)
    x[rare_indices] = 24.5
    model = estimator_class(60).fit(x[:, None], x == 24.5)
    np.testing.assert_allclose(model.predict([[24], [24.5], [25]]), [0, 1, 0], atol=0.01)


@pytest.mark.parametrize("max_bins", [2, 16, 255, 256, 1000])
def test_binning_produces_max_bins_equal_frequency_bins(max_bins):
    x = rng.lognormal(size=20_000)
    parameters = {"max_leaf_nodes": None, "min_samples_leaf": 1, "max_bins": max_bins}
    bin_thresholds = get_thresholds(
        GBDTRegressor(30, learning_rate=1, **parameters).fit(x[:, None], np.log(x))
    )
    counts = np.bincount(np.searchsorted(bin_thresholds, x))
    assert len(counts) == max_bins
    assert np.ptp(counts) <= 1


@pytest.mark.parametrize("row_count", [2, 7, 8, 9, 100, 1024, 1025, 4096, 4097])
def test_every_distinct_value_can_have_a_bin(row_count):
    rng = np.random.default_rng(row_count)
    x = np.append(rng.normal(size=row_count - 2).round(3), [np.inf, -np.inf])
    rng.shuffle(x)
    ranks = np.unique(x, return_inverse=True)[1]
    tree = RandomForestRegressor(1, bootstrap=False, max_bins=5000).fit(x[:, None], ranks)
    np.testing.assert_array_equal(tree.predict(x[:, None]), ranks)


def test_frequent_value_gets_dedicated_bin_and_other_bins_are_balanced():
    x = np.where(rng.random(20_000) < 0.8, 0, rng.normal(size=20_000))
    estimator = GBDTRegressor(30, learning_rate=1, max_leaf_nodes=None, max_bins=32)
    bins = np.searchsorted(get_thresholds(estimator.fit(x[:, None], x + (x == 0))), x)
    assert set(x[bins == bins[x == 0][0]]) == {0}
    assert bins.max() == 31
    assert np.sort(np.bincount(bins))[-2] < 1.2 * (x != 0).sum() / 31


def test_constant_columns_predict_target_mean():
    X = np.column_stack([np.ones(200), np.full(200, np.nan)])
    np.testing.assert_allclose(
        GBDTRegressor(5).fit(X, TARGET[:200]).predict(X), TARGET[:200].mean()
    )
