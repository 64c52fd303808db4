"""Fits AutoGluon and predicts. It pins its own dependencies, so another Python runs this script.

The arguments are a directory that contains train.parquet and test.parquet, the task, the time limit
in seconds and the thread count. The script writes result.npz to that directory.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

BASE_LEARNERS: dict[str, list[dict[str, object]]] = {
    "GBM": [{"extra_trees": True, "ag_args": {"name_suffix": "XT"}}, {}],
    "CAT": [{}],
    "XGB": [{}],
    "RF": [{}],
    "XT": [{}],
    "NN_TORCH": [{}],
}


def main(directory: Path, task: str, time_limit: float, thread_count: int) -> None:
    train_frame, test_frame = (
        pd.read_parquet(directory / f"{name}.parquet") for name in ("train", "test")
    )
    metric = "root_mean_squared_error" if task == "regression" else "log_loss"
    predictor = TabularPredictor("target", task, metric, str(directory / "models"), verbosity=0)
    start = time.perf_counter()
    predictor.fit(
        train_frame,
        hyperparameters=BASE_LEARNERS,
        num_bag_folds=8,
        num_stack_levels=1,
        time_limit=time_limit,
        num_cpus=thread_count,
    )
    fit_seconds = time.perf_counter() - start
    predictor.persist(max_memory=None)
    predict = predictor.predict if task == "regression" else predictor.predict_proba
    predict(test_frame[:10])
    start = time.perf_counter()
    predicted = predict(test_frame)
    predict_seconds = time.perf_counter() - start
    if task != "regression":
        predicted = predicted.sort_index(axis=1)
    measurements = fit_seconds, predict_seconds, predictor.disk_usage() / 1e6
    np.savez(directory / "result.npz", predicted=predicted.to_numpy(), measurements=measurements)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]), int(sys.argv[4]))
