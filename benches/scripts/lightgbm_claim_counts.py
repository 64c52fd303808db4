"""Insurance claim counts: a Poisson model with the log of the exposure as `init_score`."""

import lightgbm as lgb
import numpy as np
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import train_test_split

DATASET, TASK = "fremtpl2", "poisson"


def compute_test_loss(frame):
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    features = frame.columns.drop(["target", "exposure"])
    train, test = train_test_split(frame, random_state=0)
    frequency = train["target"].sum() / train["exposure"].sum()
    train_set = lgb.Dataset(
        train[features], train["target"], init_score=np.log(frequency * train["exposure"])
    )
    params = {"objective": "poisson", "min_data_in_leaf": 200, "lambda_l2": 10, "verbose": -1}
    booster = lgb.train(params, train_set, num_boost_round=100)
    expected_counts = booster.predict(test[features]) * frequency * test["exposure"]
    return mean_poisson_deviance(test["target"], expected_counts)
