"""Each prediction engine, engine selection, and compilation ahead of time."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import bagging
import gbdt
import stacking
from gbdt._core import EngineKind
from tests import golden
from tests.support import libgbdt, reference
from tests.support.engines import (
    BATCH_ENGINES,
    HAS_BYTE_PERMUTE,
    MAX_BITMASK_LEAF_COUNT,
    check_engines,
    check_row_predictions,
    copy_model,
    force_engine,
    get_compiled_engines,
    make_random_case,
    select_engines,
)
from tests.support.subprocesses import run_preloaded_python, run_python

LARGE_ROW_COUNT = 10**9


@pytest.fixture
def small_tree_case():
    """A model of many small trees, a table, and its expected predictions."""
    model, X, _, expected = make_random_case([8] * 128, 50)
    return model, X, expected


@pytest.mark.parametrize(("output_count", "has_sparse_leaves"), [(1, False), (3, False), (5, True)])
@pytest.mark.parametrize("category_count", [0, 30, 200, 700])
@pytest.mark.parametrize(
    ("leaf_counts", "threshold_count"),
    [([1, 2, 31, 100, 256], 50), ([257, 6000], 2000), ([1, 7, 20] * 50, 900)],
    ids=["small_trees", "large_trees", "many_trees"],
)
def test_engines_match_reference_traversal(
    leaf_counts, threshold_count, category_count, output_count, has_sparse_leaves
):
    check_engines(leaf_counts, threshold_count, category_count, output_count, has_sparse_leaves)


@pytest.mark.parametrize("category_count", [0, 100])
def test_engines_with_many_distinct_thresholds(category_count):
    check_engines([1, 100_000, 100_000], 10**6, category_count)


def test_leaf_count_selects_bitmask_or_binned_engine():
    check_engines([257, 1000, MAX_BITMASK_LEAF_COUNT], 300, category_count=100)
    for leaf_counts in ([3000], [8, 8, MAX_BITMASK_LEAF_COUNT + 1]):
        model, X, *_ = make_random_case(leaf_counts, 50)
        assert select_engines(model, np.tile(X, (8, 1)), LARGE_ROW_COUNT) == [EngineKind.binned]
    with pytest.raises(ValueError, match="forced engine is incompatible"):
        force_engine(model, EngineKind.bitmask)


@pytest.mark.parametrize("threshold_count", [1, 11, 12, 13, 28, 50, 100, 250, 251])
def test_engines_at_digit_and_byte_limits_of_bins(threshold_count):
    """make_random_case adds four distinct thresholds, and each column uses almost all of them."""
    model, X, _, expected = make_random_case([4000] * (1 + threshold_count // 32), threshold_count)
    bitmask_model = force_engine(model, EngineKind.bitmask)
    np.testing.assert_array_equal(bitmask_model.predict(X), expected)
    X = X.astype(np.float32)
    expected = force_engine(model, EngineKind.reference).predict(X)
    np.testing.assert_array_equal(bitmask_model.predict(X), expected)


def test_few_rows_of_large_trees_select_binned_engine():
    model, X, _, expected = make_random_case([600, 600], 50)
    assert select_engines(model, X[:2], LARGE_ROW_COUNT) == [EngineKind.binned]
    assert select_engines(model, X, LARGE_ROW_COUNT) == [EngineKind.bitmask]
    compiled_engines = get_compiled_engines(model.compile())
    for row_count in (2, len(X)):
        np.testing.assert_array_equal(model.predict(X[:row_count]), expected[:row_count])
    assert get_compiled_engines(model) == compiled_engines


def test_key_engine_with_mostly_large_category_sets():
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    X = rng.integers(200, size=(2000, 2)).astype(float)
    y = rng.normal(size=200)[X.astype(int)].sum(axis=1)
    X[::9] = np.nan
    model = gbdt.from_lightgbm(
        lightgbm.train(
            {"verbose": -1, "min_data_per_group": 1, "cat_smooth": 1, "num_threads": 1},
            lightgbm.Dataset(X, y, categorical_feature=[0, 1]),
            5,
        )
    )
    X[::7] += 100  # includes unseen categories
    expected = force_engine(model, EngineKind.reference).predict(X)
    key_model = force_engine(model, EngineKind.integer_key)
    np.testing.assert_array_equal(key_model.predict(X), expected)
    check_row_predictions(key_model, X[:50], expected[:50])


def test_engines_without_splits():
    check_engines([1, 1], 5)


@pytest.mark.parametrize("simd", ["scalar", "baseline", "avx2"])
def test_engines_on_other_instruction_sets(simd):
    if simd == "avx2" and not gbdt.instruction_set().startswith("avx"):
        pytest.skip("needs AVX2")
    code = """
        from tests.support.engines import check_engines
        check_engines([9, 256, 3000], 900, category_count=300, output_count=2)
        check_engines([9] * 200, 900, category_count=20)
    """
    run_preloaded_python(code, GBDT_SIMD=simd)


@pytest.mark.parametrize(
    "arguments",
    [([257], 50), ([9], 50, 0, 3), ([200], 50, 200)],
    ids=["large_tree", "vector_leaves", "large_category_sets"],
)
def test_forcing_incompatible_engine_raises(arguments):
    model, *_ = make_random_case(*arguments)
    with pytest.raises(ValueError, match="forced engine is incompatible"):
        force_engine(model, EngineKind.simd_row)


def test_selection_ignores_call_history(small_tree_case):
    model, X, _ = small_tree_case
    for _ in range(2):
        assert select_engines(model, X, 2) == [EngineKind.reference]
        assert select_engines(model, X, LARGE_ROW_COUNT) == [EngineKind.bitmask]
        assert select_engines(model, sparse.csr_array(X), 2) == [EngineKind.bitmask]
        if HAS_BYTE_PERMUTE:
            assert select_engines(model, None, 1) == [EngineKind.simd_row]
        model.predict(X)
        model.compile()


def test_many_distinct_thresholds_select_one_key_engine():
    model, X, *_ = make_random_case([120_000], 10**6)
    for table in (X, None):
        assert select_engines(model, table, LARGE_ROW_COUNT) == [EngineKind.integer_key]
    assert get_compiled_engines(model.compile()) == [EngineKind.integer_key]


def test_small_table_compiles_on_second_call(small_tree_case):
    model, X, _ = small_tree_case
    model.predict(X[:2])
    assert get_compiled_engines(model) == []
    model.predict(X[:2])
    assert get_compiled_engines(model) == [EngineKind.bitmask]


def test_large_table_compiles_on_first_call(small_tree_case):
    model, X, _ = small_tree_case
    model.predict(np.tile(X, (20, 1)), n_jobs=1)
    assert get_compiled_engines(model) == [EngineKind.bitmask]


def test_compile_builds_every_engine_that_prediction_uses(small_tree_case):
    model, X, expected = small_tree_case
    serialized = model.to_bytes()
    expected_engines = [*select_engines(model, None, 1), EngineKind.bitmask]
    assert model.compile() is model
    assert get_compiled_engines(model) == expected_engines
    for table in (X, sparse.csr_array(X)):
        np.testing.assert_array_equal(model.predict(table), expected)
    check_row_predictions(model, X, expected)
    assert get_compiled_engines(model.compile(n_jobs=2)) == expected_engines
    assert model.to_bytes() == serialized
    assert get_compiled_engines(pickle.loads(pickle.dumps(model))) == []


def test_prediction_imports_no_module_after_compile():
    code = """
        import sys, gbdt
        import numpy as np
        model = gbdt.load("tests/golden/format1.gbdt").compile()
        modules = set(sys.modules)
        model.predict({"x": 1, "few": "a", "many": "7"})
        model.predict({"x": np.zeros(2), "few": ["a", "b"], "many": ["7", "8"]})
        print(set(sys.modules) - modules)
    """
    assert run_python(code) == "set()"


def test_first_table_does_not_import_masked_arrays():
    code = """
        import sys, gbdt
        import numpy as np
        model = gbdt.load("tests/golden/format1.gbdt")
        modules = set(sys.modules)
        model.predict({"x": np.zeros(2), "few": ["a", "b"], "many": ["7", "8"]})
        print("numpy.ma" in set(sys.modules) - modules)
    """
    assert run_python(code) == "False"


def test_compile_is_thread_safe(small_tree_case):
    model, X, expected = small_tree_case

    def compile_and_predict(shared_model, thread_index):
        if thread_index % 2:
            shared_model.compile(n_jobs=2)
        check_row_predictions(shared_model, X[:3], expected[:3])
        np.testing.assert_array_equal(shared_model.predict(X), expected)

    with ThreadPoolExecutor(4) as executor:
        for _ in range(20):
            list(executor.map(compile_and_predict, [copy_model(model)] * 4, range(4)))


@pytest.mark.parametrize(
    "estimator",
    [
        gbdt.GBDTRegressor(5),
        gbdt.AdaBoostRegressor(n_estimators=5, random_state=0),
        bagging.RandomForestRegressor(3, random_state=0),
        stacking.StackingRegressor(
            [("booster", gbdt.GBDTRegressor(5)), ("forest", bagging.RandomForestRegressor(3))],
            cv=2,
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_fitted_estimator_compiles_through_its_model(estimator):
    X = golden.ROWS
    model = estimator.fit(X, np.arange(len(X)) % 7 + (X.x > 20)).model_
    expected = copy_model(model).predict(X)
    compiled_engines = get_compiled_engines(model.compile())
    assert EngineKind.bitmask in compiled_engines
    np.testing.assert_array_equal(estimator.predict(X), expected)
    np.testing.assert_array_equal(estimator.predict(X[:1]), expected[:1])
    assert get_compiled_engines(model) == compiled_engines
    for engine in BATCH_ENGINES:
        np.testing.assert_array_equal(force_engine(model, engine).predict(X), expected)


@pytest.mark.parametrize("options", [None, libgbdt.Options(threads=3)], ids=["null", "threads"])
def test_c_compile_preserves_predictions(small_tree_case, options):
    model, X, expected = small_tree_case
    handle = libgbdt.load_model(model)
    for _ in range(2):
        libgbdt.call_function("model_compile", handle, options)
        table = libgbdt.make_dense_table(X)
        np.testing.assert_array_equal(libgbdt.predict(handle, table)[:, 0], expected)
        np.testing.assert_array_equal(libgbdt.predict_rows(handle, X.tolist())[:, 0], expected)


def test_c_compile_rejects_null_model():
    with pytest.raises(libgbdt.LibraryError, match="1: model is NULL"):
        libgbdt.call_function("model_compile", None, None)


@pytest.mark.parametrize(
    ("dtype", "expected_engine"),
    [("f4", EngineKind.reference), ("f8", EngineKind.reference), ("i2", EngineKind.bitmask)],
)
def test_few_trees_on_many_columns(dtype, expected_engine):
    rng = np.random.default_rng(0)
    X = (100 * rng.normal(size=(1300, 3000))).astype(dtype)
    X[::7, ::2] = 0 if dtype == "i2" else np.nan
    model = gbdt.GBDTRegressor(3, max_leaf_nodes=50).fit(X, rng.normal(size=len(X))).model_
    sums = reference.sum_tree_predictions(model, X)[:, 0] + model._to_graph()["nodes"][0]["start"]
    assert select_engines(model, X, LARGE_ROW_COUNT) == [expected_engine]
    for table in (X, X, np.asfortranarray(X)):
        np.testing.assert_allclose(model.predict(table, n_jobs=3), sums, atol=1e-12)


def test_single_row_formats_give_identical_predictions():
    frame = golden.ROWS.assign(id=np.arange(400) % 3 + 2**60, flag=np.arange(400) % 7 > 2)
    y = (frame.x > 20) * 1 + (frame.few == "b") + (frame.id % 2) + frame.flag
    estimator = gbdt.GBDTClassifier(5, categorical_features=["id"]).fit(frame, y)
    frame = frame[:30].replace({"few": {"e": "unseen", "d": None}})
    expected = estimator.predict_proba(frame)
    records = frame.to_dict("records")
    np.testing.assert_array_equal(estimator.predict_proba(records), expected)
    np.testing.assert_array_equal(estimator.predict_proba(frame.to_dict("list")), expected)
    for i, record in enumerate(records):
        row_formats = [
            record,
            {"extra": [1], **record, "x": np.float64(record["x"]), "id": np.int64(record["id"])},
            [record],
            [list(record.values())],
            frame[i : i + 1][frame.columns[::-1]],
            pl.from_pandas(frame[i : i + 1]),
        ]
        for row in row_formats:
            np.testing.assert_array_equal(estimator.predict_proba(row), expected[i : i + 1])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"x": 1, "few": "a"}, "lacks column 'many'"),
        ({"x": "1", "few": "a", "many": "7"}, "'x' contained numbers"),
        ({"x": 1, "few": "a", "many": 7}, "'many' contained strings"),
        ({"x": [1, 2], "few": ["a"], "many": ["7"]}, "differ in length"),
        (pd.DataFrame([[1, 2, "a", "7"]], columns=["x", "x", "few", "many"]), "more than once"),
    ],
)
def test_invalid_row_raises_descriptive_error(row, message):
    model = gbdt.GBDTRegressor(2).fit(golden.ROWS, np.arange(400))
    with pytest.raises(ValueError, match=message):
        model.predict(row)


def test_serving_does_not_import_scikit_learn():
    code = """
        import sys, gbdt
        gbdt.load("tests/golden/format1.gbdt").predict({"x": 1, "few": "a", "many": "7"})
        print({"sklearn", "scipy", "pandas"} & set(sys.modules))
    """
    assert run_python(code) == "set()"
