"""A classifier with large trees on a tall table."""

import lightgbm as lgb
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

DATASET, TASK = "covertype", "binary"


def compute_test_loss(frame):
    X, y = frame.select_dtypes("number").drop(columns="target"), frame["target"]
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    model = lgb.LGBMClassifier(n_estimators=60, num_leaves=127, verbose=-1).fit(X_train, y_train)
    return log_loss(y_test, model.predict_proba(X_test))
