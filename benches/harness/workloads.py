"""The benchmark datasets, with the tree count and leaf count of each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Task = Literal["binary", "multiclass", "regression", "poisson"]
DEFAULT_TEST_ROW_COUNT = 200_000


class Split(NamedTuple):
    X: Any
    y: NDArray[Any]
    X_test: Any
    y_test: NDArray[Any]


@dataclass(frozen=True)
class Workload:
    name: str
    task: Task
    tree_count: int
    leaf_count: int
    shape: tuple[int, int] | None = None  # rows and columns to generate; None reads a file

    def load(self, directory: Path | None) -> Split:
        if self.shape is not None:
            return generate_split(*self.shape)
        if directory is None:
            raise ValueError(f"{self.name} is read from a Parquet file: pass --data DIRECTORY")
        return read_parquet(directory / f"{self.name}.parquet")


SYNTHETIC_WORKLOADS = (
    Workload("1Mx28-255", "binary", 100, 255, (1_000_000, 28)),
    Workload("1Mx28-31", "binary", 100, 31, (1_000_000, 28)),
    Workload("8Mx28", "binary", 50, 255, (8_000_000, 28)),
    Workload("10kx28", "binary", 200, 31, (10_000, 28)),
    Workload("100kx500", "binary", 50, 63, (100_000, 500)),
    Workload("2Mx8", "binary", 50, 63, (2_000_000, 8)),
    Workload("250kx100", "binary", 50, 127, (250_000, 100)),
    Workload("20kx300", "binary", 100, 31, (20_000, 300)),
)
REAL_WORKLOADS = (
    Workload("covertype", "binary", 100, 255),
    Workload("flights", "regression", 200, 63),
    Workload("fremtpl2", "poisson", 200, 31),
    Workload("letter", "multiclass", 50, 31),
    Workload("fashion_mnist", "multiclass", 5, 31),
    Workload("taiwan_default", "binary", 200, 15),
    Workload("readmission", "multiclass", 100, 31),
    Workload("king_county", "regression", 300, 63),
)


def select_workloads(directory: Path | None, names: list[str] | None) -> list[Workload]:
    """Returns the workloads in `names`, or all available standard workloads if it is None."""
    standard_workloads = {
        workload.name: workload for workload in SYNTHETIC_WORKLOADS + REAL_WORKLOADS
    }
    paths = {path.stem: path for path in directory.glob("*.parquet")} if directory else {}
    if names is None:
        real_names = [workload.name for workload in REAL_WORKLOADS if workload.name in paths]
        names = [workload.name for workload in SYNTHETIC_WORKLOADS] + (real_names or sorted(paths))
    available_names = {workload.name for workload in SYNTHETIC_WORKLOADS} | set(paths)
    if unknown_names := set(names) - available_names:
        raise SystemExit(
            f"unknown workloads {sorted(unknown_names)}; choose from {sorted(available_names)}"
        )
    return [
        standard_workloads.get(name) or Workload(name, infer_task(paths[name]), 100, 31)
        for name in names
    ]


def generate_signal(
    row_count: int, column_count: int, seed: int = 0
) -> tuple[NDArray[np.float32], NDArray[np.float32], np.random.Generator]:
    """Returns normal features, a signal of up to 40 of them, and the random generator.

    The signal is a sum of linear, sinusoidal, pairwise and absolute-value effects.
    """
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, column_count), dtype=np.float32)
    informative_count = min(column_count, 40)
    signal = np.zeros(len(X), dtype=np.float32)
    for j in range(informative_count):
        x, interacting_column = X[:, j], X[:, (5 * j + 3) % informative_count]
        effect = (x, np.sin(2 * x), x * interacting_column, np.abs(x) - 0.8)[j % 4]
        signal += effect * np.float32(1.5 / np.sqrt(1 + j))
    return X, signal, rng


def generate_split(
    row_count: int, column_count: int, test_row_count: int = DEFAULT_TEST_ROW_COUNT
) -> Split:
    X, logit, rng = generate_signal(row_count + test_row_count, column_count)
    return split_train_test(
        X, (logit + rng.logistic(size=len(X)) > 0).astype(np.float32), row_count
    )


def generate_word_counts(row_count: int, word_count: int, seed: int = 0) -> Split:
    """Returns a 75/25 split of sparse counts of Zipf-distributed words, with binary labels.

    The logit sums the weak effects of a fifth of the words. The presence of one frequent word
    reverses the effects of the rarer half of those.
    """
    import scipy.sparse

    rng = np.random.default_rng(seed)
    frequencies = 1 / np.arange(5, word_count + 5)
    rows = np.repeat(np.arange(row_count), rng.integers(10, 90, row_count))
    words = rng.choice(word_count, len(rows), p=frequencies / frequencies.sum())
    X = scipy.sparse.csr_matrix(
        (np.ones(len(rows), np.float32), (rows, words)), shape=(row_count, word_count)
    )
    effects = rng.standard_normal(word_count) * (rng.random(word_count) < 0.2)
    rare_effects = effects * (np.arange(word_count) >= word_count // 2)
    presence = X.sign()
    logit = presence @ effects - 2 * presence[:, 5].toarray().ravel() * (presence @ rare_effects)
    y = (logit - logit.mean() + rng.logistic(size=row_count) > 0).astype(np.float32)
    return split_train_test(X, y, row_count * 3 // 4)


def generate_many_classes(row_count: int, class_count: int, seed: int = 0) -> Split:
    """Returns a 75/25 split of 12 numeric columns and 2 string columns of 100 categories."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    values = rng.standard_normal((row_count, 12))
    frame = pd.DataFrame(values, columns=[f"number_{j}" for j in range(12)])
    logits = 2 * np.tanh(values @ rng.standard_normal((12, class_count)) / 2)
    for j in range(2):
        categories = rng.integers(100, size=row_count)
        frame[f"category_{j}"] = [f"level_{category}" for category in categories]
        logits += 1.5 * rng.standard_normal((100, class_count))[categories]
    y = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1).astype(np.float32)
    return split_train_test(frame, y, row_count * 3 // 4)


def split_train_test(X: Any, y: NDArray[Any], row_count: int) -> Split:
    return Split(X[:row_count], y[:row_count], X[row_count:], y[row_count:])


def read_frame(path: Path, seed: int = 0) -> tuple[Any, NDArray[np.float32]]:
    """Returns the shuffled rows of a Parquet file and its `target` column."""
    import pandas as pd

    frame = pd.read_parquet(path)
    frame = frame.iloc[np.random.default_rng(seed).permutation(len(frame))].reset_index(drop=True)
    return frame.drop(columns="target"), frame["target"].to_numpy(np.float32)


def read_parquet(path: Path) -> Split:
    """Returns a 75/25 split as float32, with string columns as category codes."""
    frame, y = read_frame(path)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        codes = frame[name].astype("category").cat.codes
        frame[name] = codes.where(codes >= 0)
    return split_train_test(
        np.ascontiguousarray(frame.to_numpy(np.float32, na_value=np.nan)), y, len(y) * 3 // 4
    )


def infer_task(path: Path) -> Task:
    """Infers classification if the targets are 0..K-1 with K <= 100, and otherwise regression."""
    import pandas as pd

    unique_targets = np.unique(pd.read_parquet(path, columns=["target"])["target"])
    if len(unique_targets) > 100 or not np.array_equal(
        unique_targets, np.arange(len(unique_targets))
    ):
        return "regression"
    return "binary" if len(unique_targets) == 2 else "multiclass"
