"""Checksums of models that cover every code path of the trainer."""

import zlib

import numpy as np
import pandas as pd
from scipy import sparse

import gbdt
from tests.support.datasets import TASKS, make_problem

PARAMETER_SETS = [
    {"n_estimators": 8},
    {"n_estimators": 4, "max_leaf_nodes": 300, "min_samples_leaf": 2, "l1_regularization": 0.1},
    {"n_iter_no_change": 2, "learning_rate": 0.7, "subsample": 0.4, "sampling": "gradient"},
    {"n_estimators": 5, "subsample": 0.7, "max_features": 0.5, "max_bins": 600},
]


def compute_fingerprints(n_jobs=None):
    """Returns checksums of models and their predictions, covering every trainer code path."""
    # A model file ends with its own CRC-32, so the CRC-32 of every file is the same.
    checksums = []
    for task_index, task in enumerate(TASKS):
        for parameter_index, parameters in enumerate(PARAMETER_SETS):
            is_large, is_automatic = parameter_index == task_index, "n_estimators" not in parameters
            row_count = 150_000 if is_large else 600 if is_automatic else 5000
            estimator, X, y = make_problem(task, row_count, n_jobs=n_jobs, **parameters)
            weights = (
                np.random.default_rng(0).random(row_count) ** 8 if parameter_index % 2 else None
            )
            model = estimator.fit(X.astype("f4" if task_index % 2 else "f8"), y, weights).model_
            predicted = (model.predict if model.classes is None else model.predict_proba)(
                X[:3000], n_jobs=n_jobs
            )
            checksums.append(zlib.adler32(model.to_bytes() + predicted.tobytes()))
    return checksums + [zlib.adler32(model.to_bytes()) for model in fit_special_models(n_jobs)]


def fit_special_models(n_jobs):
    _, X, y = make_problem("regression", 9000)
    rng, common_parameters = (
        np.random.default_rng(0),
        {"n_estimators": 12, "n_jobs": n_jobs, "max_leaf_nodes": 90},
    )
    weights, positive_y = rng.exponential(size=len(y)), np.exp(y / 3)
    frame = pd.DataFrame(X).assign(few=X[:, 6].astype(str), many=X[:, 0].round(1).astype(str))
    for table, labels, parameters in [
        (frame, y, {"loss": "huber", "monotonic_cst": {0: 1}}),
        (frame, y, {"loss": "quantile", "quantile": [0.2, 0.5, 0.7]}),
        (frame, y, {"ordered_boosting": True}),
        (frame, y, {"linear_leaves": True}),
        (frame, y, {"loss": "gaussian", "vector_leaves": True}),
        (X, positive_y, {"loss": "tweedie", "interaction_cst": [[0, 1, 2]]}),
        (X, np.column_stack([positive_y, weights < 1]), {"loss": "cox"}),
        (sparse.csr_array(X * (rng.random(X.shape) < 0.1)), positive_y, {"loss": "gamma"}),
    ]:
        yield (
            gbdt.GBDTRegressor(**common_parameters, **parameters).fit(table, labels, weights).model_
        )
    yield (
        gbdt.GBDTClassifier(**common_parameters, sketch_size=2, subsample=0.3, sampling="gradient")
        .fit(frame, np.argsort(np.argsort(y)) * 11 // len(y), weights)
        .model_
    )
    yield (
        gbdt.GBDTRanker(**common_parameters)
        .fit(frame, y.clip(0), qid=rng.integers(0, 200, len(y)))
        .model_
    )
