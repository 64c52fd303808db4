"""The documentation examples run, and the generated parameter page is up to date."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.datasets import make_mixed_frame

ROOT = Path(__file__).parents[2]


def find_matches_by_page(pattern):
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    matches = {page.name: re.findall(pattern, page.read_text("utf-8")) for page in pages}
    return {name: page_matches for name, page_matches in matches.items() if page_matches}


EXAMPLES = find_matches_by_page(r"(?s)```python\n(.*?)```")
COMMANDS = find_matches_by_page(r"(?m)^gbdt (?:train|predict|evaluate|inspect) .*")


@pytest.mark.parametrize("page", EXAMPLES)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(EXAMPLES[page]), page, "exec"), {})


@pytest.mark.parametrize("page", COMMANDS)
def test_command_examples_run(page, tmp_path):
    table, signal = make_mixed_frame(300)
    table = table.assign(id=range(300), price=signal, churned=signal > 1)
    for name in ("customers", "houses", "new", "test"):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    table.to_parquet(tmp_path / "new.parquet")
    for line in COMMANDS[page]:
        subprocess.run([sys.executable, "-m", *shlex.split(line)], cwd=tmp_path, check=True)


def test_parameter_page_matches_parameter_specs(capsys):
    runpy.run_path(str(ROOT / "docs" / "write_parameters.py"))
    assert capsys.readouterr().out == (ROOT / "docs" / "parameters.md").read_text("utf-8")
