"""A regressor on a frame with missing values and high-cardinality categories."""

import xgboost as xgb
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

DATASET, TASK = "flights", "regression"


def compute_test_loss(frame):
    X, y = frame.drop(columns="target"), frame["target"]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    model = xgb.XGBRegressor(
        n_estimators=100,
        learning_rate=0.1,
        min_child_weight=10,
        tree_method="hist",
        enable_categorical=True,
        early_stopping_rounds=20,
    )
    model.fit(X_train, y_train, eval_set=[(X_test, y_test)], verbose=False)
    return root_mean_squared_error(y_test, model.predict(X_test))
