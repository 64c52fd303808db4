import pytest

from gbdt._cli import main
from tests.support.cli import MODEL, TABLE


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Runs a command in a directory with data.csv and model.gbdt, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("data.csv", index=False)
    MODEL.save("model.gbdt")

    def run_cli(*arguments, exit_code=0):
        actual_code, captured = main(arguments), capsys.readouterr()
        assert actual_code == exit_code, captured.err
        return captured

    return run_cli
