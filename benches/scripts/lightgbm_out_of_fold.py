"""A competition baseline: stratified folds, pandas categories, AUC and out-of-fold predictions."""

import lightgbm as lgb
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

DATASET, TASK = "adult", "binary"


def compute_test_loss(frame):
    X, y = frame.drop(columns="target"), frame["target"]
    for name in X.select_dtypes(exclude="number"):
        X[name] = X[name].astype("category")
    predictions, importances = np.zeros(len(X)), pd.Series(0.0, X.columns)
    for train_rows, valid_rows in StratifiedKFold(5, shuffle=True, random_state=1).split(X, y):
        model = lgb.LGBMClassifier(
            n_estimators=2000,
            learning_rate=0.03,
            num_leaves=34,
            colsample_bytree=0.7,
            reg_alpha=0.1,
            reg_lambda=1.0,
            min_child_weight=5,
            random_state=1,
            verbose=-1,
        )
        model.fit(
            X.iloc[train_rows],
            y.iloc[train_rows],
            eval_X=X.iloc[valid_rows],
            eval_y=y.iloc[valid_rows],
            eval_metric="auc",
            callbacks=[lgb.early_stopping(100), lgb.log_evaluation(200)],
        )
        probabilities = model.predict_proba(X.iloc[valid_rows], num_iteration=model.best_iteration_)
        predictions[valid_rows] = probabilities[:, 1]
        importances += model.feature_importances_
    print(importances.nlargest(5))
    return log_loss(y, predictions)
