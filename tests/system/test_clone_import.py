"""Python started in the root of a clone, whose source directories shadow the installed packages."""

import shutil
from pathlib import Path

import pytest

import gbdt
from gbdt import _core
from tests.support.subprocesses import run_python


@pytest.fixture
def clone_directory(tmp_path):
    build_outputs = shutil.ignore_patterns(Path(_core.__file__).name, "include", "lib")
    shutil.copytree(Path(gbdt.__file__).parent, tmp_path / "gbdt", ignore=build_outputs)
    return tmp_path


def import_clone(search_path):
    """Imports gbdt with the expression `search_path` as sys.path, and returns two of its paths."""
    code = f"""
        import pkgutil, sys, typing
        from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder
        sys.meta_path[:] = BuiltinImporter, FrozenImporter, PathFinder  # no editable installs
        sys.path[:] = {search_path}
        import gbdt
        print(gbdt.__file__, gbdt.get_include(), sep="\\n")
    """
    return run_python(code).splitlines()


def test_clone_uses_the_installed_core(clone_directory):
    directories = [str(clone_directory), str(Path(_core.__file__).parents[1])]
    expected = [str(clone_directory / "gbdt" / "__init__.py"), gbdt.get_include()]
    assert import_clone(f"{directories} + sys.path") == expected


def test_clone_without_an_installation_names_the_install_command(clone_directory):
    with pytest.raises(RuntimeError, match=r"no compiled core.*python -m pip install \."):
        import_clone([str(clone_directory)])
