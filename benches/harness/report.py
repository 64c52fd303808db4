"""Markdown tables, printed a row at a time so that a long run shows its progress."""

from collections.abc import Iterable

import numpy as np


def print_heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row("---", *["--:"] * (len(columns) - 1))


def print_row(*values: object) -> None:
    texts = (f"{value:.5g}" if isinstance(value, float) else str(value) for value in values)
    print("| " + " | ".join(texts) + " |", flush=True)


def compute_geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))
