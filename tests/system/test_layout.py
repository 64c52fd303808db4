"""The layers of csrc, and structure that the import-linter contracts cannot express."""

import doctest
import re
from pathlib import Path

import pytest

import gbdt
from tests.support.subprocesses import run_python

TESTS_DIRECTORY = Path(__file__).parents[1]
CORE_DIRECTORY = TESTS_DIRECTORY.parent / "csrc"
LAZY_CLASS_NAMES = [name for name in gbdt._LAZY_IMPORTS if name[0].isupper()]

# The directories of csrc, lowest first. Each may include only itself and earlier ones.
CORE_LAYERS = [
    "include",
    "runtime",
    "simd",
    "distributed",
    "data",
    "binning",
    "model",
    "params",
    "predict",
    "explain",
    "loss",
    "metric",
    "duplicates",
    "training_data",
    "features",
    "tree",
    "boosting",
    "backend",
    "cart",
    "autotune",
    "learner",
    "c_api",
    "python",
]
SERVING_LAYERS = {"predict", "explain"}
SERVING_DEPENDENCIES = {"include", "runtime", "simd", "distributed", "data", "binning", "model"}


def find_source_files(layer):
    paths = (CORE_DIRECTORY / layer).rglob("*")
    return sorted(path for path in paths if path.suffix in {".cpp", ".hpp", ".h", ".cu", ".cuh"})


def find_forbidden_includes(layer, allowed_layers):
    """Returns "path: header" for each project header that is outside `allowed_layers`."""
    # The public headers are in csrc/include/gbdt.
    allowed_prefixes = {"gbdt" if name == "include" else name for name in allowed_layers}
    return [
        f"{path.relative_to(CORE_DIRECTORY)}: {header}"
        for path in find_source_files(layer)
        for header in re.findall(r'^\s*#\s*include\s*"(.+?)"', path.read_text("utf-8"), re.M)
        if header.split("/")[0] not in allowed_prefixes or ".." in header
    ]


def test_every_core_directory_is_a_layer():
    assert {path.name for path in CORE_DIRECTORY.iterdir()} == {
        *CORE_LAYERS,
        "cmake",
        "CMakeLists.txt",
    }


@pytest.mark.parametrize("layer", CORE_LAYERS)
def test_core_layer_includes_only_earlier_layers(layer):
    assert find_source_files(layer)
    assert find_forbidden_includes(layer, CORE_LAYERS[: CORE_LAYERS.index(layer) + 1]) == []


@pytest.mark.parametrize("layer", sorted(SERVING_LAYERS))
def test_serving_includes_nothing_from_training(layer):
    assert find_forbidden_includes(layer, SERVING_LAYERS | SERVING_DEPENDENCIES) == []


def test_boosting_has_no_cluster_branch_outside_checkpoints():
    paths = [path for path in find_source_files("boosting") if path.name != "checkpoint.cpp"]
    assert [path for path in paths if "is_distributed" in path.read_text("utf-8")] == []


def test_no_module_imports_a_test_module():
    """Searches the source text, to include code that tests run in subprocesses."""
    pattern = re.compile(r"\b(?:from|import) +(?:tests|\.)[\w.]*(?: +import\b.*)?\btest_\w+")
    paths = TESTS_DIRECTORY.rglob("*.py")
    assert [path for path in paths if pattern.search(path.read_text("utf-8"))] == []


def test_lower_subpackages_import_no_slow_library():
    code = """
        import sys
        import gbdt._data, gbdt._export, gbdt._model, gbdt._runtime
        print(sorted({"narwhals", "pandas", "pyarrow", "scipy", "sklearn"} & sys.modules.keys()))
    """
    assert run_python(code) == "[]"


@pytest.mark.parametrize("name", LAZY_CLASS_NAMES)
def test_docstring_examples_of_lazily_imported_class(name):
    """--doctest-modules skips these classes because they are absent from `vars(gbdt)`."""
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for examples in doctest.DocTestFinder(recurse=False).find(
        getattr(gbdt, name), module=False, globs={}
    ):
        assert runner.run(examples).failed == 0
