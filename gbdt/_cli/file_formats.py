"""Chooses the reader for an input path."""

import os
from argparse import Namespace
from collections.abc import Sequence

from gbdt._cli.libsvm import LibsvmSource, is_libsvm
from gbdt._cli.source import ParquetSource, TableSource
from gbdt._cli.text_source import TextSource
from gbdt._cli.tokenizer import read_first_lines


def open_source(path: str, options: Namespace, expected_names: Sequence[str]) -> TableSource:
    """`expected_names` identify the header of a text file."""
    if os.path.isdir(path):
        return ParquetSource(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is a pipe or a device, and must be a regular file")
    with open(path, "rb") as file:
        magic_bytes = file.read(4)
    if magic_bytes == b"PAR1":
        return ParquetSource(path)
    if magic_bytes in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path} is a workbook or a zip archive: save the table in it as CSV")
    first_lines = read_first_lines(path, options.encoding)
    if not any(map(str.strip, first_lines)):
        raise ValueError(f"{path} is empty")
    if options.separator is None and is_libsvm(first_lines):
        return LibsvmSource(path, options.first_index)
    return TextSource(path, first_lines, options, expected_names)
