"""LambdaMART."""

import itertools

import lightgbm
import numpy as np
import pytest
import xgboost
from scipy.special import expit
from sklearn.metrics import ndcg_score

from gbdt import GBDTRanker
from tests.support import reference
from tests.support.datasets import make_mixed_table


def make_queries(sizes, seed=0):
    X, signal = make_mixed_table(sum(sizes), seed)
    noise = np.random.default_rng(seed).normal(size=len(X))
    return X, np.digitize(signal + noise, [1, 2, 3, 4]), np.repeat(np.arange(len(sizes)), sizes)


def compute_mean_ndcg(y, scores, qid, k):
    query_masks = [qid == q for q in np.unique(qid)]
    return np.mean(
        [
            ndcg_score([2.0 ** y[mask] - 1], [scores[mask]], k=k) if y[mask].any() else 1
            for mask in query_masks
        ]
    )


def compute_average_precision(ranked_labels, k=None):
    ranks = np.flatnonzero(ranked_labels > 0) + 1
    k = k or len(ranked_labels)
    precisions = np.arange(1, len(ranks) + 1) / ranks
    return precisions[ranks <= k].sum() / min(len(ranks), k) if len(ranks) else 1


def compute_lambdas(y, scores, loss="lambdarank"):
    """Return the gradients and hessians of one query, summed over its document pairs."""
    order = np.argsort(-scores, kind="stable")
    gains, discounts = 2.0**y - 1, 1 / np.log2(np.arange(len(y)) + 2)
    ideal_dcg = np.sort(gains)[::-1][:32] @ discounts[:32]
    g, h, lambda_sum = np.zeros(len(y)), np.zeros(len(y)), 0
    for a in range(min(32, len(y))):
        for b in range(a + 1, len(y)):
            low, high = sorted(order[[a, b]], key=lambda row: y[row])
            if y[low] == y[high]:
                continue
            score_difference = scores[high] - scores[low]
            pair_weight = 1
            if loss == "lambdarank":
                pair_weight = (gains[high] - gains[low]) * (discounts[a] - discounts[b]) / ideal_dcg
            elif loss == "map":
                swapped = y[order]
                swapped[[a, b]] = swapped[[b, a]]
                pair_weight = abs(
                    compute_average_precision(swapped) - compute_average_precision(y[order])
                )
            pair_lambda = (
                pair_weight
                * expit(-score_difference)
                / (0.01 + abs(score_difference) if np.ptp(scores) else 1)
            )
            g[[high, low]] += -pair_lambda, pair_lambda
            h[[high, low]] += pair_lambda * expit(score_difference)
            lambda_sum += 2 * pair_lambda
    factor = np.log2(1 + lambda_sum) / lambda_sum if lambda_sum else 1
    return g * factor, h * factor


@pytest.mark.parametrize(("loss", "max_size"), [("lambdarank", 800), ("pairwise", 9), ("map", 9)])
def test_leaves_are_newton_steps_on_the_pairwise_lambdas(loss, max_size):
    X, y, qid = make_queries([1, 2, 16, 17, 40, 100, max_size, 5])
    scores = np.zeros(len(y))
    for tree in (
        GBDTRanker(3, loss=loss, max_leaf_nodes=6, learning_rate=0.01)
        .fit(X, y, qid=qid)
        .model_.trees()
    ):
        g, h = np.hstack([compute_lambdas(y[qid == q], scores[qid == q], loss) for q in range(8)])
        expected = [
            -0.01 * g[rows].sum() / h[rows].sum() for rows in reference.route_rows(tree, X)[1]
        ]
        np.testing.assert_allclose(tree["value"][:, 0], expected, rtol=1e-3)
        scores += reference.predict_tree(tree, X)[:, 0]


def test_ndcg_matches_sklearn_and_accuracy_matches_lightgbm():
    (X, y, qid), (X_val, y_val, qid_val) = (
        make_queries([30] * 400),
        make_queries([5, 30, 60] * 100, seed=1),
    )
    ranker = GBDTRanker(60, metric=["ndcg@10", "ndcg@3", "ndcg"], early_stopping=False)
    scores = ranker.fit(X, y, qid=qid, X_val=X_val, y_val=y_val, qid_val=qid_val).predict(X_val)
    for name, k in [("ndcg@10", 10), ("ndcg@3", 3), ("ndcg", None)]:
        history = ranker.history_["validation"][name]
        assert history[-1] == pytest.approx(compute_mean_ndcg(y_val, scores, qid_val, k))
        assert history[0] == pytest.approx(compute_mean_ndcg(y_val, 0 * scores, qid_val, k))
    lightgbm_ranker = lightgbm.LGBMRanker(n_estimators=60, verbose=-1, n_jobs=1).fit(
        X, y, group=[30] * 400
    )
    assert (
        ranker.score(X_val, y_val, qid=qid_val)
        > compute_mean_ndcg(y_val, lightgbm_ranker.predict(X_val), qid_val, 10) - 0.01
    )


def test_map_matches_xgboost_and_averages_over_ties():
    X, y, qid = make_queries([5] * 40)
    ranker = GBDTRanker(30, loss="map", metric=["map", "map@2"], min_samples_leaf=3).fit(
        X, y, qid=qid
    )
    matrix = xgboost.DMatrix(X, y > 0, qid=qid, base_margin=ranker.predict(X), nthread=1)
    for name, k in ("map", None), ("map@2", 2):
        booster = xgboost.train(
            {"objective": "rank:map", "eval_metric": name, "nthread": 1}, matrix, 0
        )
        history = ranker.history_["training"][name]
        assert history[-1] == pytest.approx(float(booster.eval(matrix).rpartition(":")[2]))
        orders = np.array(list(itertools.permutations(range(5))))
        rankings = y.reshape(-1, 5)[:, orders].reshape(-1, 5)
        assert history[0] == pytest.approx(
            np.mean([compute_average_precision(r, k) for r in rankings])
        )


@pytest.mark.parametrize(
    ("label_gain", "make_labels", "make_gains"),
    [
        ("auto", lambda y: y * 1e50 + 0.5, lambda y: y),
        ("auto", lambda y: y / 4 - 7, lambda y: y),
        ("exponential", lambda y: y + 5000, lambda y: 2.0**y),
        ([0, 1, 5, 5, 9.5], lambda y: y, lambda y: np.array([0, 1, 5, 5, 9.5])[y]),
    ],
)
def test_labels_of_any_range_have_their_gains(label_gain, make_labels, make_gains):
    X, y, qid = make_queries([30] * 10)
    y[::30] = 0
    ranker = GBDTRanker(5, label_gain=label_gain, metric="ndcg@10").fit(X, make_labels(y), qid=qid)
    expected = ndcg_score(make_gains(y).reshape(10, 30), ranker.predict(X).reshape(10, 30), k=10)
    history = ranker.history_["training"]["ndcg@10"]
    assert history[-1] == pytest.approx(expected)
    assert history[-1] > history[0] + 0.2
    assert ranker.score(X, make_labels(y), qid=qid) == pytest.approx(expected)


def test_label_outside_the_gain_table_is_rejected():
    X, y, qid = make_queries([10, 10])
    with pytest.raises(ValueError, match=r"integer labels from 0 to 1, but a label is 0\.5"):
        GBDTRanker(1, label_gain=[0, 1]).fit(X, 0 * y + 0.5, qid=qid)


def test_qid_may_be_interleaved_strings():
    X, y, qid = make_queries([20] * 100)
    order = np.argsort(np.arange(len(y)) % 20, kind="stable")  # preserves row order within a query
    names = np.array([f"q{q}" for q in qid], dtype=object)
    contiguous_ranker = GBDTRanker(1, max_leaf_nodes=4).fit(X, y, qid=qid)
    interleaved_ranker = GBDTRanker(1, max_leaf_nodes=4).fit(X[order], y[order], qid=names[order])
    np.testing.assert_allclose(
        interleaved_ranker.predict(X), contiguous_ranker.predict(X), rtol=1e-5
    )


def test_holdout_does_not_split_queries():
    X, y, qid = make_queries([37] * 100)
    ranker = GBDTRanker(validation_fraction=0.25, subsample=1).fit(X, y, qid=qid)
    assert ranker.model_.trees()[0]["cover"].sum() == 37 * 75
    assert ranker.n_iter_ == ranker.history_["validation"]["ndcg@10"].argmax()


def test_qid_is_required():
    X, y, qid = make_queries([10, 10])
    with pytest.raises(ValueError, match="needs qid:"):
        GBDTRanker().fit(X, y)
    with pytest.raises(ValueError, match="needs qid_val"):
        GBDTRanker().fit(X, y, qid=qid, X_val=X, y_val=y)
