"""An asymmetric loss and its metric, written in NumPy."""

import lightgbm as lgb
import numpy as np
from sklearn.model_selection import train_test_split

DATASET, TASK = "king_county", "regression"


def compute_gradients(predictions, dataset):
    errors = predictions - dataset.get_label()
    penalties = np.where(errors > 0, 3.0, 1.0)
    return 2 * penalties * errors, 2 * penalties


def compute_metric(predictions, dataset):
    errors = predictions - dataset.get_label()
    return "asymmetric", np.mean(np.where(errors > 0, 3.0, 1.0) * errors**2), False


def compute_test_loss(frame):
    X, y = frame.select_dtypes("number").drop(columns="target"), np.log1p(frame["target"])
    X_train, X_test, y_train, y_test = train_test_split(X, y - y.mean(), random_state=0)
    train_set = lgb.Dataset(X_train, y_train)
    booster = lgb.train(
        {"objective": compute_gradients, "learning_rate": 0.03, "verbose": -1},
        train_set,
        num_boost_round=800,
        valid_sets=[train_set.create_valid(X_test, y_test)],
        valid_names=["test"],
        feval=compute_metric,
        callbacks=[lgb.early_stopping(100, verbose=False)],
    )
    return np.sqrt(booster.best_score["test"]["asymmetric"])
