"""Diagnostic messages and their formatting."""

import sys
from collections.abc import Sequence


class UsageError(Exception):
    """The command-line arguments are invalid, regardless of the contents of the input files."""


def print_message(text: str) -> None:
    print(text, file=sys.stderr)


def format_list(values: Sequence[object], max_count: int = 8) -> str:
    suffix = f" and {len(values) - max_count:,} more" if len(values) > max_count else ""
    return ", ".join(map(repr, values[:max_count])) + suffix


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
