"""SHAP values and importances of models with derived columns and an additive linear term."""

from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gbdt
from tests.support.random_models import GraphBuilder, make_full_tree, make_random_model, make_rows
from tests.support.shapley import compute_exact_shapley_values
from tests.support.subprocesses import run_preloaded_python


def make_identity_tree(slot, split_count=255):
    """A tree that approximates the value of `slot` between -4 and 4."""
    indices = np.arange(1, split_count + 1)
    depth_starts = 2 ** np.floor(np.log2(indices))
    thresholds = 8 * (indices - depth_starts + 0.5) / depth_starts - 4
    values = 8 * (np.arange(split_count + 1) + 0.5) / (split_count + 1) - 4
    return make_full_tree([slot] * split_count, thresholds, values, gain=np.ones(split_count))


def enumerate_shapley_values(model, row, background):
    def compute_mean_score(coalition):
        hybrids = np.where([column in coalition for column in range(len(row))], row, background)
        return model.predict_raw(hybrids).mean(axis=0)

    return compute_exact_shapley_values(compute_mean_score, len(row))


def assert_values_sum_to_raw_scores(model, X, background=None):
    values = model.shap_values(X, background=background)
    total = values.sum(axis=1) + model.expected_value(background)
    np.testing.assert_allclose(total, model.predict_raw(X), atol=1e-10)
    interactions = model.shap_values(X, background=background, interactions=True)
    np.testing.assert_allclose(interactions.sum(axis=2), values, atol=1e-10)


@pytest.mark.parametrize("background_size", [1, 70, 128, 261])
def test_background_values_and_interactions_match_enumeration(background_size):
    model, X = make_random_model(background_size), make_rows(12, 0)
    background = make_rows(background_size, 1)
    values = model.shap_values(X, background=background)
    interactions = model.shap_values(X, background=background, interactions=True)
    for index, row in enumerate(X):
        expected_values, expected_interactions = enumerate_shapley_values(model, row, background)
        np.testing.assert_allclose(values[index], expected_values, atol=1e-12)
        np.testing.assert_allclose(interactions[index], expected_interactions, atol=1e-12)


@pytest.mark.parametrize("background", [None, make_rows(30, 1)], ids=["covers", "background"])
def test_values_sum_to_raw_scores_with_missing_and_infinite_inputs(background):
    X = make_rows(200, 0)
    X[::7, 0], X[::9, 2] = np.inf, -1e300
    assert_values_sum_to_raw_scores(make_random_model(), X, background)


def test_background_values_do_not_depend_on_batch_or_instruction_set():
    model, X = make_random_model(), make_rows(150, 0)
    values = model.shap_values(X, background=X)
    np.testing.assert_array_equal(model.shap_values(X[77:78], background=X), values[77:78])
    source = """
        from tests.support.random_models import make_random_model, make_rows
        X = make_rows(150, 0)
        print(abs(make_random_model().shap_values(X, background=X)).sum().hex())"""
    for simd in ("scalar", "baseline"):
        assert run_preloaded_python(source, GBDT_SIMD=simd) == abs(values).sum().hex()


def test_path_with_more_than_64_columns_matches_the_formula():
    """The last leaf is 1 if the 75 sums of two columns all exceed -1, and other leaves are 0."""
    builder, split_count = GraphBuilder([{}] * 150), 75
    tree = {
        "slot": [builder.add_cross("sum", 2 * j, 2 * j + 1)[0] for j in range(split_count)],
        "threshold": np.full(split_count, -1),
        "left": ~np.arange(split_count),
        "right": [*range(1, split_count), ~split_count],
        "set": np.full(split_count, -1),
        "cover": np.ones(split_count + 1),
        "value": np.arange(split_count + 1) == split_count,
    }
    model = builder.build_model(builder.add_ensemble([tree]))
    row, background = np.zeros((2, 1, 150))
    background[0, [0, 70, 148]], row[0, [67, 131]] = -5, -5
    expected = np.zeros(150)
    expected[[0, 70, 148]], expected[[67, 131]] = 1 / (5 * comb(4, 2)), -1 / (5 * comb(4, 3))
    np.testing.assert_allclose(
        model.shap_values(row, background=background)[0], expected, atol=1e-14
    )
    interactions = model.shap_values(row, background=background, interactions=True)[0]
    assert interactions[0, 148] == pytest.approx(1 / (8 * comb(3, 1)))
    assert interactions[67, 131] == pytest.approx(1 / (8 * comb(3, 3)))


def test_linear_term_without_background_is_the_weighted_deviation_from_its_center():
    builder = GraphBuilder([{}] * 3)
    scores = builder.add_linear([0, 2], [2, -3], 1.0, [0.25, -0.5], gains=[6, 2])
    model = builder.build_model(builder.add_linear(builder.add_ensemble([]) + scores, [1, 0.5]))
    values = model.shap_values(np.array([[0.75, 9, 4], [np.nan, 9, -0.75]]))
    np.testing.assert_allclose(values, [[0.5, 0, -2.25], [0, 0, 0.375]])
    assert model.expected_value() == 0.5
    np.testing.assert_array_equal(model.importances(), [6, 0, 2])
    np.testing.assert_array_equal(model.importances("split"), [0, 0, 0])


def test_uncentered_linear_learner_requires_background_and_mlp_is_rejected():
    X, builder = make_rows(9, 0), GraphBuilder()
    hidden_layer = builder.add_linear([0, 1], np.eye(2), 1.0)
    assert_values_sum_to_raw_scores(builder.build_model(hidden_layer), X, X)
    with pytest.raises(ValueError, match="need a background"):
        builder.build_model(hidden_layer).shap_values(X)
    network = builder.build_model(builder.add_linear(hidden_layer, [1, 1], 0.5))
    with pytest.raises(ValueError, match="neural network"):
        network.shap_values(X, background=X)


def get_relative_error(values, expected):
    return np.abs(values - expected).sum() / np.abs(expected).sum()


@pytest.mark.parametrize("factor", [0.05, -1])
def test_cross_attribution_matches_input_contributions(factor):
    builder = GraphBuilder([{}] * 2)
    options = {"factor": factor, "left_center": 0, "right_center": 0, "left_fraction": 0.9}
    (cross,) = builder.add_cross("sum", 0, 1, **options)
    model = builder.build_model(builder.add_ensemble([make_identity_tree(cross)]))
    X = np.random.default_rng(0).uniform(-2, 2, (500, 2))
    assert get_relative_error(model.shap_values(X), X * [1, factor]) < 0.03
    np.testing.assert_allclose(model.importances(), [0.9 * 255, 0.1 * 255])
    values = model.shap_values(np.array([[np.nan, 1], [1, np.nan]]))
    assert values[0, 1] == values[1, 0] == 0 != values[0, 0] == values[1, 1]


def test_pair_attribution_goes_to_the_informative_column():
    builder = GraphBuilder()
    means, counts = np.tile([[-2.0], [1], [3]], 3), np.outer([5, 4, 2], [1, 7, 2])
    statistic, _ = builder.add_pair_lookup(means, counts)
    model = builder.build_model(builder.add_ensemble([make_identity_tree(statistic)]))
    X = np.array([[0, 0, 0, first, second] for first in range(3) for second in range(3)], float)
    expected = np.outer(means.ravel(), [0, 0, 0, 1, 0])
    np.testing.assert_allclose(model.shap_values(X), expected, atol=0.02)
    np.testing.assert_allclose(model.importances(), [0, 0, 0, 255, 0], atol=1e-9)


@pytest.mark.parametrize("has_background", [False, True])
def test_version_1_linear_score_is_rescaled(has_background):
    """A version 1 model splits on its linear score, and its crosses have no centers."""
    builder, weights = GraphBuilder([{}] * 3), np.array([1, -0.5, 0.01])
    (cross,) = builder.add_cross("sum", 0, 2, factor=0.01)
    (score,) = builder.add_linear([0, 1, 2], weights, 9.0)
    model = builder.build_model(
        builder.add_ensemble([make_identity_tree(cross), make_identity_tree(score)])
    )
    X = np.random.default_rng(0).uniform(-2, 2, (300, 3))
    background = X[:20] / 2 + 1 if has_background else None
    deviations = X - background.mean(axis=0) if has_background else X
    expected = deviations * (weights + np.array([1, 0, 0.01]))
    assert get_relative_error(model.shap_values(X, background=background), expected) < 0.03
    assert_values_sum_to_raw_scores(model, X, background)


def test_released_default_model_sums_to_its_raw_scores():
    directory = Path(__file__).parents[1] / "golden" / "d99ddc2"
    model, X = (
        gbdt.load(directory / "booster_auto.gbdt"),
        pd.read_parquet(directory / "rows.parquet"),
    )
    for background in (None, X[20:30]):
        assert_values_sum_to_raw_scores(model, X[:20], background)


def test_default_model_matches_enumeration_and_ignores_noise_columns():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(800, 4)), rng.integers(5, size=(800, 2))])
    y = 2 * X[:, 0] + X[:, 0] * X[:, 1] + X[:, 4] % 2 + 0.3 * rng.normal(size=800)
    estimator = gbdt.GBDTRegressor(categorical_features=[4, 5], n_jobs=1).fit(X, y)
    values = estimator.shap_values(X[:3], background=X[3:23])
    expected = [enumerate_shapley_values(estimator.model_, row, X[3:23])[0] for row in X[:3]]
    np.testing.assert_allclose(values, expected, atol=1e-10)
    mean_attribution = np.abs(estimator.shap_values(X)).mean(axis=0)
    assert mean_attribution[[2, 3, 5]].sum() < 0.1 * mean_attribution.sum()
    assert estimator.feature_importances_[[2, 3, 5]].sum() < 0.1
