"""A grid search over a scikit-learn pipeline, with `scale_pos_weight`."""

import xgboost as xgb
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OrdinalEncoder

DATASET, TASK = "online_shoppers", "binary"


def compute_test_loss(frame):
    X, y = frame.drop(columns="target"), frame["target"]
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    ordinal_encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    encoder = make_column_transformer(
        (ordinal_encoder, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    model = xgb.XGBClassifier(n_estimators=100, scale_pos_weight=2, random_state=0)
    grid = {"model__max_depth": [3, 5, 7], "model__learning_rate": [0.03, 0.1]}
    pipeline = Pipeline([("encoder", encoder), ("model", model)])
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(X_train, y_train)
    return log_loss(y_test, search.predict_proba(X_test))
