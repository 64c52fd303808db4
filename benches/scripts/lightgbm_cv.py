"""Selects the number of rounds with `cv` on imbalanced classes, and then trains on all rows."""

import lightgbm as lgb
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

DATASET, TASK = "taiwan_default", "binary"


def compute_test_loss(frame):
    X, y = frame.select_dtypes("number").drop(columns="target"), frame["target"]
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    train_set = lgb.Dataset(X_train, label=y_train)
    params = {
        "objective": "binary",
        "metric": "auc",
        "is_unbalance": True,
        "eta": 0.02,
        "max_depth": 6,
        "min_data": 50,
        "verbosity": -1,
    }
    history = lgb.cv(params, train_set, 1000, nfold=5, callbacks=[lgb.early_stopping(100)])
    booster = lgb.train(params, train_set, len(history["valid auc-mean"]))
    return log_loss(y_test, booster.predict(X_test))
