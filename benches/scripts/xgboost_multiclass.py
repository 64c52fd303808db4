"""Multiclass training on a QuantileDMatrix, with SHAP values and importances."""

import xgboost as xgb
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

DATASET, TASK = "letter", "multiclass"


def compute_test_loss(frame):
    X, y = frame.select_dtypes("number").drop(columns="target"), frame["target"]
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    dtrain = xgb.QuantileDMatrix(X_train, y_train)
    dtest = xgb.QuantileDMatrix(X_test, y_test, ref=dtrain)
    params = {"objective": "multi:softprob", "num_class": y.nunique(), "eta": 0.2}
    callbacks = [xgb.callback.EarlyStopping(rounds=10, save_best=True)]
    booster = xgb.train(params, dtrain, 100, evals=[(dtest, "test")], callbacks=callbacks)
    contributions = booster.predict(xgb.DMatrix(X_test[:100]), pred_contribs=True)
    print(abs(contributions).mean(axis=(0, 1)), booster.get_score(importance_type="gain"))
    probabilities = booster.predict(dtest).astype(float)
    return log_loss(y_test, probabilities / probabilities.sum(axis=1, keepdims=True))
