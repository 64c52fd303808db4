"""Regression with the native API: bagging, early stopping, and a round trip through a file."""

import lightgbm as lgb
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

DATASET, TASK = "california_housing", "regression"


def compute_test_loss(frame):
    X, y = frame.select_dtypes("number").drop(columns="target"), frame["target"]
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    train_set = lgb.Dataset(X_train, y_train)
    valid_set = lgb.Dataset(X_test, y_test, reference=train_set)
    params = {
        "boosting_type": "gbdt",
        "objective": "regression",
        "metric": ["l2", "l1"],
        "num_leaves": 31,
        "learning_rate": 0.05,
        "feature_fraction": 0.9,
        "bagging_fraction": 0.8,
        "bagging_freq": 5,
        "verbose": -1,
    }
    booster = lgb.train(
        params, train_set, 1000, valid_sets=valid_set, callbacks=[lgb.early_stopping(50)]
    )
    booster.save_model("model.txt")
    predictions = lgb.Booster(model_file="model.txt").predict(X_test)
    return root_mean_squared_error(y_test, predictions)
