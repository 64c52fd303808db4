"""Learning to rank, with NDCG on held-out queries in five folds."""

import lightgbm as lgb
import numpy as np

DATASET, TASK = "rank_sample", "ranking"


def compute_test_loss(frame):
    frame = frame.select_dtypes("number").sort_values("query", kind="stable")
    X, y, queries = frame.drop(columns=["target", "query"]), frame["target"], frame["query"]
    scores = []
    for fold in range(5):
        is_test = queries % 5 == fold
        ranker = lgb.LGBMRanker(learning_rate=0.05, min_child_samples=10, verbose=-1)
        ranker.fit(
            X[~is_test],
            y[~is_test],
            group=queries[~is_test].value_counts().sort_index(),
            eval_X=X[is_test],
            eval_y=y[is_test],
            eval_group=[queries[is_test].value_counts().sort_index()],
            eval_at=[5, 10],
        )
        scores.append(ranker.best_score_["valid_0"]["ndcg@10"])
    return 1 - np.mean(scores)
