"""Trains, scores and times a model on a real table and on a million generated rows."""

import time
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import gbdt


def run_benchmark(title: str, model: gbdt.GBDTClassifier, X: Any, y: Any) -> None:
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    start_time = time.perf_counter()
    model.fit(X, y)
    fit_end_time = time.perf_counter()
    probabilities = model.predict_proba(X_test)
    predict_end_time = time.perf_counter()
    print(f"\n{title}: {len(X):,} rows x {X.shape[1]} columns")
    print(f"  fit       {fit_end_time - start_time:.3f} s, {model.n_iter_} rounds")
    print(f"  predict   {predict_end_time - fit_end_time:.3f} s, {len(X_test):,} rows")
    print(f"  accuracy  {model.score(X_test, y_test):.3f}")
    print(f"  log loss  {log_loss(y_test, probabilities):.3f}")


print(f"gbdt is using {gbdt.instruction_set()}")
run_benchmark("Handwritten digits", gbdt.GBDTClassifier(), *load_digits(return_X_y=True))

rng = np.random.default_rng(0)
table = rng.standard_normal((1_250_000, 28), dtype=np.float32)
logit = 2 * table[:, 0] + 3 * np.sin(2 * table[:, 1]) + 2 * table[:, 2] * table[:, 3]
run_benchmark(
    "Generated", gbdt.GBDTClassifier(100), table, logit + rng.logistic(size=len(table)) > 0
)
