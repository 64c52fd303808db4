"""Agreement with scikit-learn's conventions and LightGBM's accuracy."""

import lightgbm
import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from gbdt import AdaBoostClassifier, AdaBoostRegressor, GBDTClassifier, GBDTRegressor
from tests.support.datasets import TASKS, make_problem
from tests.support.forests import FOREST_CLASSES
from tests.support.metrics import compute_task_loss

WEIGHT_RESCALING_REASON = "weights are rescaled to mean 1, and min_samples_leaf counts rows"


@parametrize_with_checks(
    [
        GBDTClassifier(),
        GBDTRegressor(),
        AdaBoostClassifier(),
        AdaBoostRegressor(),
        *(estimator_class(10) for estimator_class in FOREST_CLASSES),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": WEIGHT_RESCALING_REASON,
        "check_sample_weight_equivalence_on_sparse_data": WEIGHT_RESCALING_REASON,
    },
)
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("use_weights", [False, True])
def test_loss_matches_lightgbm(task, use_weights):
    """Averages over seeds, because either library may find an interaction earlier by chance."""
    weights = np.random.default_rng(0).exponential(size=6000) if use_weights else None
    estimator_class = (
        lightgbm.LGBMRegressor if task in ("regression", "poisson") else lightgbm.LGBMClassifier
    )
    extra_parameters = {"poisson_max_delta_step": 1e-9} if task == "poisson" else {}
    reference = estimator_class(
        n_estimators=120, reg_lambda=1, objective=task, verbose=-1, n_jobs=1, **extra_parameters
    )
    ratios = []
    for seed in range(12 if task != "multiclass" else 4):
        estimator, X, y = make_problem(task, 12_000, seed, n_estimators=120, l2_regularization=1)
        fitted = (model.fit(X[:6000], y[:6000], weights) for model in (estimator, reference))
        ratios.append(
            np.divide(*(compute_task_loss(task, model, X[6000:], y[6000:]) for model in fitted))
        )
    assert np.mean(ratios) < 1.015
