"""Loads the scripts of benches/scripts, which are written for LightGBM or XGBoost.

A script defines `DATASET`, `TASK` and `compute_test_loss(frame)`. The label is the column "target".
"""

import re
from pathlib import Path
from typing import Any

import numpy as np

from benches.harness.workloads import generate_signal

SCRIPT_PATHS = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("scripts/*.py"))}


def load_script(name: str, uses_drop_in: bool) -> dict[str, Any]:
    """Returns the script's globals. `uses_drop_in` changes its import line and nothing else."""
    source = SCRIPT_PATHS[name].read_text("utf-8")
    if uses_drop_in:
        source = re.sub(r"(?m)^import (lightgbm|xgboost) as", r"import gbdt.compat.\1 as", source)
    namespace: dict[str, Any] = {}
    exec(compile(source, SCRIPT_PATHS[name], "exec"), namespace)
    return namespace


def generate_frame(task: str, row_count: int) -> Any:
    """Returns a frame with numeric columns, a string column and the columns that `task` needs."""
    import pandas as pd

    X, signal, rng = generate_signal(row_count, 8)
    frame = pd.DataFrame(X, columns=[f"x{column}" for column in range(X.shape[1])])
    categories = rng.integers(5, size=row_count)
    frame["color"] = np.array(list("abcde"))[categories]
    scores = signal + categories % 2 + rng.logistic(size=row_count)
    if task == "poisson":
        frame["exposure"] = rng.uniform(0.5, 1, row_count)
        return frame.assign(target=rng.poisson(frame["exposure"] * np.exp(signal / 4)))
    if task == "ranking":
        frame["query"] = np.arange(row_count) // 10
    boundaries = {"binary": [0], "multiclass": [-1, 1], "ranking": [0, 2]}.get(task)
    return frame.assign(target=np.digitize(scores, boundaries) if boundaries else np.abs(scores))
