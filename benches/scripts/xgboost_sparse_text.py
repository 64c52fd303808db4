"""Word counts in a sparse matrix."""

import xgboost as xgb
from scipy.sparse import csr_matrix
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

DATASET, TASK = "clothing_reviews", "binary"


def compute_test_loss(frame):
    X = csr_matrix(frame.select_dtypes("number").drop(columns="target").to_numpy())
    X_train, X_test, y_train, y_test = train_test_split(X, frame["target"], random_state=0)
    model = xgb.XGBClassifier(n_estimators=150, learning_rate=0.3, colsample_bytree=0.5)
    return log_loss(y_test, model.fit(X_train, y_train).predict_proba(X_test))
