"""Monotone and interaction constraints."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

from gbdt import GBDTClassifier, GBDTRanker, GBDTRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(3000, 4)), columns=list("abcd"))
SIGNAL = (X.a + np.sin(3 * X.a) - X.b + X.a * X.c + np.cos(2 * X.b * X.d)).to_numpy()
Y = SIGNAL + rng.normal(size=3000)
X = X.mask(rng.random(X.shape) < 0.05).assign(
    few=rng.choice(list("xyz"), 3000), many=(3 * Y).round() % 2 + rng.integers(0, 60, 3000)
)
X["many"] = X["many"].astype(str)
MONOTONIC_CST = {"a": 1, "b": -1}

CASES = {
    "squared_error": (GBDTRegressor(), Y),
    "absolute_error": (GBDTRegressor(loss="absolute_error"), Y),
    "huber": (GBDTRegressor(loss="huber", l1_regularization=1), Y),
    "quantiles": (GBDTRegressor(loss="quantile", quantile=[0.2, 0.9]), Y),
    "poisson": (GBDTRegressor(loss="poisson", max_bins=700), np.exp(Y / 3)),
    "gamma": (GBDTRegressor(loss="gamma", subsample=0.4, sampling="gradient"), np.exp(Y / 3)),
    "cox": (GBDTRegressor(loss="cox"), np.column_stack([-Y, np.ones(3000)])),
    "custom": (GBDTRegressor(loss=lambda y, s: (np.tanh(s - y), None)), Y),
    "ordered": (GBDTRegressor(ordered_boosting=True), Y),
    "log_loss": (GBDTClassifier(learning_rate=0.5), Y > 1),
    "ranking": (GBDTRanker(), np.digitize(Y, [0, 1, 2])),
}


@pytest.mark.parametrize("name", CASES)
def test_monotone_constraints_hold_exactly(name):
    estimator, y = CASES[name]
    fit_arguments = {"qid": np.arange(3000) // 30} if name == "ranking" else {}
    estimator.set_params(n_estimators=40, min_samples_leaf=5, monotonic_cst=MONOTONIC_CST).fit(
        X, y, **fit_arguments
    )
    predict = getattr(estimator, "decision_function", estimator.predict)
    grid = [-np.inf, *np.linspace(-3, 3, 60), np.inf]
    for column, sign in MONOTONIC_CST.items():
        increments = sign * np.diff(
            [predict(X[:300].assign(**{column: value})) for value in grid], axis=0
        )
        assert increments.min() >= 0
        assert increments.max() > 0


def test_constrained_accuracy_matches_lightgbm():
    numeric, directions = X[list("abcd")], [1, -1, 0, 0]
    model = GBDTRegressor(100, monotonic_cst=directions)
    lightgbm_model = lightgbm.LGBMRegressor(monotone_constraints=directions, verbose=-1, n_jobs=1)
    scores = [
        m.fit(numeric[:2000], Y[:2000]).score(numeric[2000:], SIGNAL[2000:])
        for m in (model, lightgbm_model)
    ]
    assert scores[0] > scores[1] - 0.01


def get_path_columns(tree, node=0):
    if node < 0 or not len(tree["left"]):
        return [set()]
    child_paths = get_path_columns(tree, tree["left"][node]) + get_path_columns(
        tree, tree["right"][node]
    )
    return [path | {X.columns[tree["column"][node]]} for path in child_paths]


@pytest.mark.parametrize("max_features", [1.0, 0.5])
@pytest.mark.parametrize(
    ("interaction_cst", "groups"),
    [
        ([["a", "c"], {"a", "many"}], [{"a", "c"}, {"a", "many"}, {"b", "d", "few"}]),
        ([(0, 1)], [{"a", "b"}, {"c", "d", "few", "many"}]),
        ("no_interactions", [{name} for name in X]),
    ],
)
def test_each_path_uses_one_interaction_group(interaction_cst, groups, max_features):
    model = (
        GBDTRegressor(80, interaction_cst=interaction_cst, max_features=max_features)
        .fit(X, Y)
        .model_
    )
    paths = [path for tree in model.trees() for path in get_path_columns(tree)]
    assert all(any(path <= group for group in groups) for path in paths)
    assert sum(group in paths for group in groups) >= 2


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (GBDTRegressor(monotonic_cst={"e": 1}), Y, "column 'e', which X does not have"),
        (GBDTRegressor(monotonic_cst={"a": 2}), Y, "has 2 for column 'a'"),
        (GBDTRegressor(monotonic_cst={"few": 1}), Y, "categorical"),
        (GBDTRegressor(monotonic_cst=[1, 0]), Y, "2 entries, but X has 6"),
        (GBDTRegressor(monotonic_cst=MONOTONIC_CST, loss="gaussian"), Y, "cannot hold"),
        (GBDTClassifier(monotonic_cst=MONOTONIC_CST), np.digitize(Y, [0, 1]), "cannot hold"),
        (GBDTRegressor(interaction_cst=["a", "b"]), Y, "list of lists"),
        (GBDTRegressor(interaction_cst=[[0, 6]]), Y, "index from 0 to 5"),
    ],
)
def test_invalid_constraint_is_rejected(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y)
