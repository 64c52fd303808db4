"""Compares tree depths with `cv` on one DMatrix."""

import xgboost as xgb

DATASET, TASK = "california_housing", "regression"


def compute_test_loss(frame):
    dtrain = xgb.DMatrix(frame.select_dtypes("number").drop(columns="target"), frame["target"])
    losses = []
    for depth in (4, 6, 8):
        params = {"max_depth": depth, "learning_rate": 0.1, "gamma": 0.01, "reg_alpha": 0.1}
        history = xgb.cv(params, dtrain, 300, metrics="rmse", early_stopping_rounds=10, seed=42)
        losses.append(history["test-rmse-mean"].min())
    return min(losses)
