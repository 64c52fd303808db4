"""The test loss of each task."""

from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error


def compute_task_loss(task, estimator, X, y, weights=None):
    if task in ("binary", "multiclass"):
        return log_loss(y, estimator.predict_proba(X), sample_weight=weights)
    metric = mean_poisson_deviance if task == "poisson" else mean_squared_error
    return metric(y, estimator.predict(X), sample_weight=weights)
