"""Many classes with string labels, and a decaying learning rate."""

import lightgbm as lgb
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

DATASET, TASK = "letter", "multiclass"


def compute_test_loss(frame):
    X = frame.select_dtypes("number").drop(columns="target")
    y = frame["target"].map(lambda index: chr(ord("A") + index))
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    model = lgb.LGBMClassifier(reg_lambda=1.0, verbose=-1)
    schedule = lgb.reset_parameter(learning_rate=lambda index: 0.15 * 0.99**index)
    model.fit(X_train, y_train, eval_set=[(X_test, y_test)], callbacks=[schedule])
    print(model.score(X_test, y_test), model.evals_result_["valid_0"]["multi_logloss"][-1])
    return log_loss(y_test, model.predict_proba(X_test))
