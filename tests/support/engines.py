"""Compares every prediction engine with a reference traversal of random trees."""

import numpy as np
import pandas as pd
from scipy import sparse

import gbdt
from gbdt._core import EngineKind

SPECIAL_VALUES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324]
NUMERIC_COLUMN_COUNT = 20
CATEGORICAL_COLUMN = NUMERIC_COLUMN_COUNT
COLUMN_COUNT = NUMERIC_COLUMN_COUNT + 1
ROW_COUNT = 70
DIVISOR = 3
BATCH_ENGINES = [
    EngineKind.reference,
    EngineKind.binned,
    EngineKind.integer_key,
    EngineKind.bitmask,
]
MAX_BITMASK_LEAF_COUNT = 4096
HAS_BYTE_PERMUTE = gbdt.instruction_set().startswith("avx")


def copy_model(model):
    """Returns a copy that has no compiled engine and no call history."""
    return gbdt.Model.from_bytes(model.to_bytes())


def force_engine(model, engine):
    """Returns a copy that uses `engine` for every input that the engine accepts."""
    return gbdt.Model(model._predictor.copy_with_engine(engine))


def get_compiled_engines(model):
    return model._predictor.get_compiled_engines()


def select_engines(model, table, expected_row_count):
    """Returns the engine for each ensemble. `table` is None for single rows."""
    source = None if table is None else model._make_source(table, None)
    return model._predictor.select_engines(source, expected_row_count)


def make_random_tree(rng, leaf_count, thresholds, category_count, output_count, has_sparse_leaves):
    """Returns a tree's graph and its dense leaf values."""
    split_count = leaf_count - 1
    children = np.zeros((split_count, 2), int)
    leaf_edges = [(0, 0), (0, 1)] if leaf_count > 1 else []
    for split in range(1, split_count):
        edge_index = rng.integers(len(leaf_edges))
        children[leaf_edges[edge_index]] = split
        leaf_edges[edge_index] = (split, 0)
        leaf_edges.append((split, 1))
    for leaf, edge in enumerate(leaf_edges):
        children[edge] = ~leaf
    is_categorical = rng.random(split_count) < (0.2 if category_count else 0)
    shape = leaf_count, output_count
    leaf_values = rng.normal(size=shape) * (rng.random(shape) < 0.7)
    sparse_values = sparse.csr_array(leaf_values)
    numeric_slots = rng.integers(NUMERIC_COLUMN_COUNT, size=split_count)
    return {
        "slot": np.where(is_categorical, CATEGORICAL_COLUMN, numeric_slots),
        "threshold": rng.choice(thresholds, split_count),
        "missing_left": rng.random(split_count) < 0.5,
        "left": children[:, 0],
        "right": children[:, 1],
        "set": np.where(is_categorical, is_categorical.cumsum() - 1, -1),
        "sets": [
            rng.integers(256, size=rng.integers(category_count // 8 + 2))
            for _ in range(is_categorical.sum())
        ],
        "cover": rng.exponential(size=leaf_count) ** 3,
        "width": output_count,
        "value": sparse_values.data if has_sparse_leaves else leaf_values,
        "value_start": sparse_values.indptr if has_sparse_leaves else [],
        "value_output": sparse_values.indices if has_sparse_leaves else [],
    }, leaf_values


def traverse_tree(tree, row, category_count):
    """Returns the index of the leaf that `row` reaches."""
    node = 0 if len(tree["left"]) else -1
    while node >= 0:
        value = row[tree["slot"][node]]
        if np.isnan(value):
            goes_left = tree["missing_left"][node]
        elif tree["set"][node] < 0:
            goes_left = value <= tree["threshold"][node]
        else:
            bitset = tree["sets"][tree["set"][node]]
            byte_index, bit_index = divmod(int(min(value, category_count)), 8)
            goes_left = byte_index < len(bitset) and bitset[byte_index] >> bit_index & 1
        node = tree["left" if goes_left else "right"][node]
    return ~node


def make_random_rows(rng, thresholds, category_count):
    """Returns rows of thresholds, adjacent floats, special values and category ids."""
    shape = ROW_COUNT, COLUMN_COUNT
    X = rng.choice(thresholds, shape)
    X = np.where(rng.random(shape) < 0.1, rng.choice(SPECIAL_VALUES, shape), X)
    X = np.where(rng.random(shape) < 0.3, np.nextafter(X, rng.choice([-9, 9], shape)), X)
    X[:, CATEGORICAL_COLUMN] = np.where(
        rng.random(ROW_COUNT) < 0.1, np.nan, rng.integers(category_count + 9, size=ROW_COUNT)
    )
    return X


def make_random_case(
    leaf_counts, threshold_count, category_count=0, output_count=1, has_sparse_leaves=False
):
    """Returns a model, a table, and the table's expected leaf indices and predictions."""
    rng = np.random.default_rng(len(leaf_counts) + threshold_count + category_count)
    thresholds = np.append(rng.normal(size=threshold_count), SPECIAL_VALUES[1:])
    tree_arguments = thresholds, category_count, output_count, has_sparse_leaves
    trees, leaf_values = zip(
        *(make_random_tree(rng, count, *tree_arguments) for count in leaf_counts), strict=True
    )
    categorical_field = {"categorical": category_count > 0, "levels": range(category_count)}
    schema = {"fields": [{}] * NUMERIC_COLUMN_COUNT + [categorical_field]}
    base_scores = np.ones(output_count)
    ensemble = {"kind": "ensemble", "start": base_scores, "divisor": DIVISOR, "trees": trees}
    link = {"kind": "link", "inputs": range(COLUMN_COUNT, COLUMN_COUNT + output_count)}
    model = copy_model(gbdt.Model._from_graph({"schema": schema, "nodes": [ensemble, link]}))

    X = make_random_rows(rng, thresholds, category_count)
    leaves = np.array([[traverse_tree(tree, row, category_count) for tree in trees] for row in X])
    tree_outputs = (values[indices] for values, indices in zip(leaf_values, leaves.T, strict=True))
    return model, X, leaves, (sum(tree_outputs, base_scores) / DIVISOR).squeeze()


def check_table_predictions(model, X, expected_leaves, expected):
    np.testing.assert_array_equal(model.apply(X), expected_leaves)
    for table in (X, X[::-1].copy()[::-1], pd.DataFrame(X)):
        np.testing.assert_array_equal(model.predict(table), expected)
    indices = np.random.default_rng(0).integers(len(X), size=5000)
    large_tables = [X[indices], np.asfortranarray(X[indices])]
    if not model.categories:
        large_tables.append(sparse.csr_array(X[indices]))
    for table in large_tables:
        np.testing.assert_array_equal(model.predict(table, n_jobs=3), expected[indices])
    for row_count in (2, 9, 65):
        np.testing.assert_array_equal(model.predict(X[:row_count]), expected[:row_count])


def check_row_predictions(model, X, expected):
    np.testing.assert_array_equal(np.concatenate([model.predict(row[None]) for row in X]), expected)


def check_engines(
    leaf_counts, threshold_count, category_count=0, output_count=1, has_sparse_leaves=False
):
    """Checks automatic selection, and then each compatible engine."""
    model, X, expected_leaves, expected = make_random_case(
        leaf_counts, threshold_count, category_count, output_count, has_sparse_leaves
    )
    check_table_predictions(model, X, expected_leaves, expected)
    check_row_predictions(model, X, expected)

    for engine in BATCH_ENGINES:
        if engine == EngineKind.bitmask and max(leaf_counts) > MAX_BITMASK_LEAF_COUNT:
            continue
        forced_model = force_engine(model, engine)
        check_table_predictions(forced_model, X, expected_leaves, expected)
        compiled_engines = [] if engine == EngineKind.reference else [engine]
        assert get_compiled_engines(forced_model) == compiled_engines

    row_engines = [EngineKind.integer_key]
    if HAS_BYTE_PERMUTE and max(leaf_counts) <= 256 and category_count <= 30 and output_count == 1:
        row_engines.append(EngineKind.simd_row)
    for engine in row_engines:
        forced_model = force_engine(model, engine)
        check_row_predictions(forced_model, X, expected)
        assert get_compiled_engines(forced_model) == [engine]
