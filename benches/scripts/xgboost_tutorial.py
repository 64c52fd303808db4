"""Binary classification with the native API: a watch list, early stopping and a JSON file."""

import pandas as pd
import xgboost as xgb
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

DATASET, TASK = "bank_marketing", "binary"


def compute_test_loss(frame):
    X, y = pd.get_dummies(frame.drop(columns="target")), frame["target"]
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    dtrain, dtest = xgb.DMatrix(X_train, label=y_train), xgb.DMatrix(X_test, label=y_test)
    params = {
        "objective": "binary:logistic",
        "eval_metric": ["auc", "logloss"],
        "eta": 0.02,
        "max_depth": 6,
        "subsample": 0.8,
        "colsample_bytree": 0.8,
    }
    evals = [(dtrain, "train"), (dtest, "eval")]
    booster = xgb.train(
        params, dtrain, 1000, evals=evals, early_stopping_rounds=50, verbose_eval=50
    )
    booster.save_model("model.json")
    booster = xgb.Booster(model_file="model.json")
    return log_loss(y_test, booster.predict(dtest, iteration_range=(0, booster.best_iteration + 1)))
