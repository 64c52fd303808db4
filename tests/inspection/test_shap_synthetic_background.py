"""SHAP values of arithmetic features and category pairs when no background is passed."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.stats import spearmanr

import gbdt
from stacking._graph_builder import GraphBuilder as StackGraphBuilder
from tests.support.random_models import GraphBuilder, make_full_tree, make_random_model, make_rows
from tests.support.shapley import compute_exact_shapley_values
from tests.support.subprocesses import run_preloaded_python

DISTRIBUTIONS = {f"distribution.{column}": "0.1 4 -1.5 0 0.5 2" for column in range(3)}


def enumerate_shapley_values(model, rows, background):
    """Returns the values and the interactions, by enumerating all column subsets."""

    def explain_row(row):
        def compute_mean_score(coalition):
            is_present = [column in coalition for column in range(len(row))]
            return model.predict_raw(np.where(is_present, row, background)).mean(axis=0)

        return compute_exact_shapley_values(compute_mean_score, len(row))

    return [np.array(results) for results in zip(*map(explain_row, rows), strict=True)]


def compute_relative_error(values, expected):
    return np.abs(values - expected).sum() / np.abs(expected).sum()


@cache
def make_independent_model():
    """Returns random trees fitted to all combinations of the columns' values, and those rows."""
    rng, builder = np.random.default_rng(0), GraphBuilder()
    numbers = [-1.5, 0, 0.5, 2, np.nan]
    X = np.array([*product(numbers, numbers, numbers, range(3), range(3))], float)
    means = rng.normal(size=(3, 3))
    slots = [
        *builder.add_cross("sum", 0, 1, factor=-0.5),
        *builder.add_cross("product", 2, 0),
        *builder.add_cross("ratio", 1, 2),
        builder.add_pair_lookup(means, np.ones((3, 3)))[0],
    ]
    with np.errstate(divide="ignore", invalid="ignore"):
        derived = [X[:, 0] - X[:, 1] / 2, X[:, 2] * X[:, 0], X[:, 1] / X[:, 2]]
    pair_values = means[X[:, 3].astype(int), X[:, 4].astype(int)]
    slot_values = dict(zip([0, *slots], [X[:, 0], *derived, pair_values], strict=True))
    target = np.tanh(np.nan_to_num(derived)).sum(axis=0) + pair_values
    trees = []
    for index in range(400):
        split_slots = np.array([rng.choice(slots), *rng.choice([*slot_values], 6)])
        thresholds, missing_left = rng.normal(size=7) / 2, rng.integers(2, size=7)
        nodes = np.zeros(len(X), int)
        for _ in range(3):
            values = np.array([slot_values[slot] for slot in split_slots])[nodes, np.arange(len(X))]
            is_left = np.where(np.isnan(values), missing_left[nodes], values <= thresholds[nodes])
            nodes = 2 * nodes + 2 - is_left
        fields = {"cover": np.bincount(nodes - 7, minlength=8), "first_output": index % 2}
        leaf_values = np.bincount(nodes - 7, target, 8) / np.maximum(fields["cover"], 1) / 250
        trees.append(
            make_full_tree(
                split_slots, thresholds, leaf_values, missing_left=missing_left, **fields
            )
        )
    tree_scores = builder.add_ensemble(trees * 5, 2)
    linear_scores = builder.add_linear([slots[3]], [[2], [-1]], 9.0, means.mean(), gains=[1])
    scores = builder.add_linear(tree_scores + linear_scores, np.hstack([np.eye(2)] * 2))
    distributions = dict.fromkeys(DISTRIBUTIONS, "0.2 4 -1.5 0 0.5 2")
    return builder.build_model(scores).with_metadata(**distributions), X


def test_values_and_interactions_match_enumeration():
    model, X = make_independent_model()
    rows = np.vstack([X[::211], [0.3, -4, 1, 7, np.nan]])
    expected_values, expected_interactions = enumerate_shapley_values(model, rows, X)
    assert compute_relative_error(model.shap_values(rows), expected_values) < 0.04
    interactions = model.shap_values(rows, interactions=True)
    assert compute_relative_error(interactions, expected_interactions) < 0.1
    np.testing.assert_allclose(interactions, interactions.swapaxes(1, 2), atol=1e-12)


def test_values_sum_to_raw_scores_with_missing_and_infinite_inputs():
    model, X = make_random_model().with_metadata(**DISTRIBUTIONS), make_rows(100, 0)
    X[::7, 0], X[::9, 2] = np.inf, -1e300
    values = model.shap_values(X)
    assert not np.allclose(values, make_random_model().shap_values(X))
    total = values.sum(axis=1) + model.expected_value()
    np.testing.assert_allclose(total, model.predict_raw(X), atol=1e-10)
    interactions = model.shap_values(X, interactions=True)
    np.testing.assert_allclose(interactions.sum(axis=2), values, atol=1e-10)


def test_values_do_not_depend_on_batch_threads_or_instruction_set():
    model, X = make_random_model().with_metadata(**DISTRIBUTIONS), make_rows(150, 0)
    values = model.shap_values(X, n_jobs=1)
    np.testing.assert_array_equal(model.shap_values(X, n_jobs=2), values)
    np.testing.assert_array_equal(model.shap_values(X[77:78]), values[77:78])
    source = f"""
        from tests.support.random_models import make_random_model, make_rows
        model = make_random_model().with_metadata(**{DISTRIBUTIONS})
        print(abs(model.shap_values(make_rows(150, 0))).sum().hex())"""
    assert run_preloaded_python(source, GBDT_SIMD="scalar") == abs(values).sum().hex()


@pytest.mark.parametrize(
    "text",
    [
        *["", "a", "2 1 0", "0 9 1", "0 nan 1", "0 1 0 0", "0 1 0 7 0.5", "0 1 0 0 nan"],
        *["0 1 0;", "0 1 0;0 0 1", "0 1 0;1 0 1 0", "0 1 0;0 3 1 0"],
    ],
)
def test_malformed_distribution_is_ignored(text):
    model, X = make_random_model(), make_rows(5, 0)
    malformed_model = model.with_metadata(**DISTRIBUTIONS | {"distribution.1": text})
    np.testing.assert_array_equal(malformed_model.shap_values(X), model.shap_values(X))


def test_stack_keeps_the_distributions_of_its_base_learners():
    model, X = make_independent_model()
    graph = StackGraphBuilder(model._predictor.schema)
    stack = graph.build_model(graph.add_model(model, graph.column_slots), "identity")
    np.testing.assert_array_equal(stack.shap_values(X[::99]), model.shap_values(X[::99]))


@pytest.fixture(scope="module")
def weighted_fit():
    """Returns a default model, its rows and their weights. Columns 1 and 2 are correlated."""
    rng = np.random.default_rng(0)
    X = np.exp(0.4 * rng.normal(size=(800, 4)))
    X[:, 2] *= X[:, 1]
    y = 2 * np.tanh(3 * (X[:, 1] - X[:, 2])) + X[:, 0] / X[:, 1] + 0.2 * rng.normal(size=len(X))
    X[::10, 0] = np.nan
    weights = np.where(X[:, 1] > 1, 2, 1)
    estimator = gbdt.GBDTRegressor(learning_rate=0.2, n_jobs=1)
    return estimator.fit(X, y, sample_weight=weights).model_, X, weights


def test_default_model_is_within_5_percent_of_enumeration(weighted_fit):
    model, X, weights = weighted_fit
    assert model.metadata["chosen.crosses"] != "0"
    expected, _ = enumerate_shapley_values(model, X[:8], np.repeat(X, weights, axis=0))
    assert compute_relative_error(model.shap_values(X[:8]), expected) < 0.05


@pytest.mark.parametrize("table_name", ["timestamps", "prices"])
def test_collinear_inputs_match_enumeration(table_name):
    rng = np.random.default_rng(0)
    signal, other_column = rng.exponential(size=800), rng.normal(size=800)
    if table_name == "timestamps":
        start_times = 1.7e9 + rng.uniform(0, 3e7, 800)
        X = np.column_stack([start_times, start_times + 3600 * signal, other_column])
    else:
        prices = np.exp(3 + rng.normal(size=800))
        X = np.column_stack([prices, prices * (1 - signal / 200), other_column])
    y = np.log1p(6 * signal) + 0.5 * other_column + 0.2 * rng.normal(size=800)
    model = gbdt.GBDTRegressor(learning_rate=0.2, n_jobs=1).fit(X, y).model_
    expected, _ = enumerate_shapley_values(model, X[:20], X)
    assert compute_relative_error(model.shap_values(X[:20]), expected) < 0.05
    assert model.expected_value() == pytest.approx(model.predict(X).mean(), abs=0.05 * y.std())


def test_stored_distribution_summarizes_the_weighted_rows(weighted_fit):
    model, X, weights = weighted_fit
    repeated_rows = np.repeat(X, weights, axis=0)
    for column in range(3):
        missing_fraction, count, *numbers = map(
            float, model.metadata[f"distribution.{column}"].split()
        )
        means, correlations = np.split(numbers, [int(count)])
        values = repeated_rows[:, column]
        assert missing_fraction == pytest.approx(np.isnan(values).mean())
        expected_means = np.nanquantile(values, (np.arange(count) + 0.5) / count)
        assert compute_relative_error(means, expected_means) < 0.01
        assert not np.isin(means, values).any()
        for other_column, correlation in correlations.reshape(-1, 2):
            expected = spearmanr(values, repeated_rows[:, int(other_column)], nan_policy="omit")
            assert correlation == pytest.approx(expected.statistic, abs=0.01)


def test_baseline_includes_every_pair_of_a_cycle():
    """Any two columns determine the third, so the counts of all three pairs are needed."""
    category_count = 30
    first = np.repeat(np.arange(category_count), 2)
    steps = np.tile([0, 1], category_count)
    X = np.column_stack([first, first + steps, first + 5 * steps]) % category_count
    builder = GraphBuilder([{"categorical": True, "levels": list(range(category_count))}] * 3)
    radix, is_seen_slots = category_count + 2, []
    for columns in [0, 1], [0, 2], [1, 2]:
        keys, counts = np.unique((X[:, columns] + 1) @ [radix, 1], return_counts=True)
        (combination,) = builder.add_node(
            1, kind="joint", columns=columns, radices=[radix] * 2, keys=keys
        )
        values = np.pad(np.column_stack([counts > 0, counts]), ((1, 1), (0, 0)))
        slots = builder.add_node(2, kind="lookup", column=combination, width=2, values=values)
        is_seen_slots.append(slots[0])
    trees = [make_full_tree([slot], [0.5], [0, 1], cover=[1, 1]) for slot in is_seen_slots]
    model = builder.build_model(builder.add_ensemble(trees))
    assert model.expected_value() == pytest.approx(model.predict_raw(X.astype(float)).mean())
