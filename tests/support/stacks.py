"""Data and base learners that the tests of stacks share."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from bagging import RandomForestRegressor
from gbdt import GBDTRegressor
from tests.support.datasets import make_mixed_frame

X, y = make_friedman1(500, 6, noise=1, random_state=0)
LABELS = np.array(["low", "mid", "top"])[np.digitize(y, [12, 17])]
SKLEARN_LEARNERS = [
    ("linear", Ridge()),
    ("tree", DecisionTreeRegressor(max_depth=5, random_state=0)),
]
NATIVE_LEARNERS = [("booster", GBDTRegressor(30)), ("forest", RandomForestRegressor(8))]
FRAME, SIGNAL = make_mixed_frame(500)


def get_leaderboard(stack):
    return pd.DataFrame(stack.leaderboard_).set_index("name")
