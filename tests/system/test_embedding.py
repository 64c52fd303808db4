"""Programs in C, C++ and Cython, built against the package's copy of libgbdt."""

import os
import pickle
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import gbdt
from tests.support.datasets import make_problem

ROOT = Path(__file__).parents[2]


def build_and_run(compiler, source, directory, *arguments):
    environment = os.environ | {"PKG_CONFIG_PATH": f"{gbdt.get_library_dir()}/pkgconfig"}
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "gbdt"], env=environment)
    rpath = f"-Wl,-rpath,{gbdt.get_library_dir()}"
    program = directory / "program"
    subprocess.run(
        [*compiler, "-Wall", "-Werror", ROOT / source, "-o", program, rpath, *flags.split()],
        check=True,
    )
    return subprocess.check_output([program, *arguments], text=True)


needs_pkg_config = pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")


@needs_pkg_config
def test_c_example_writes_model_readable_from_python(tmp_path):
    compiler = ["cc", "-std=c99", "-pedantic"]
    output = build_and_run(compiler, "examples/c/train_and_score.c", tmp_path, tmp_path / "model")
    assert output == "monthly for 5 months: leaves\nyearly for 5 months: stays\n"
    assert gbdt.load(tmp_path / "model").predict({"plan": "monthly", "months": 30}) == "stays"


@needs_pkg_config
def test_row_prediction_does_not_allocate(tmp_path):
    model = ROOT / "tests" / "golden" / "format1.gbdt"
    output = build_and_run(
        ["c++", "-std=c++17"], "tests/native/row_allocations.cpp", tmp_path, model
    )
    setup_allocation_count, predict_allocation_count = map(int, output.split())
    assert setup_allocation_count > predict_allocation_count == 0


@pytest.fixture(scope="module")
def cython_examples(tmp_path_factory):
    directory = shutil.copytree(
        ROOT / "examples" / "cython", tmp_path_factory.mktemp("cython") / "x"
    )
    environment = os.environ | {"CFLAGS": "-O0", "PYTHONPATH": str(Path(gbdt.__file__).parents[1])}
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=directory, env=environment, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        yield


@pytest.mark.usefixtures("cython_examples")
def test_cython_predictions_match_python():
    estimator, X, y = make_problem("multiclass", 300, n_estimators=5)
    scorer = import_module("scoring").Scorer(estimator.fit(X, y).model_)
    np.testing.assert_array_equal(scorer.predict(X), estimator.predict_proba(X))
    with pytest.raises(ValueError, match="has 2 values"):
        scorer.predict(np.zeros((1, 2)))


def compute_asymmetric_gradients(y, raw):
    hessian = np.where(raw < y, 4.0, 1.0)
    return hessian * (raw - y), hessian


@pytest.mark.usefixtures("cython_examples")
@pytest.mark.parametrize(("target_count", "early_stopping"), [(1, False), (1, True), (2, True)])
def test_cython_loss_matches_equivalent_python_loss(target_count, early_stopping):
    estimator, X, y = make_problem(
        "regression", 9000, n_estimators=5, early_stopping=early_stopping
    )
    Y = np.column_stack([y, -y][:target_count])
    expected = estimator.set_params(loss=compute_asymmetric_gradients).fit(X, Y).model_.to_bytes()
    estimator.set_params(loss=gbdt.CompiledLoss("losses", "costly_shortfall"))
    assert pickle.loads(pickle.dumps(estimator)).fit(X, Y).model_.to_bytes() == expected
    with pytest.raises(ValueError, match="cdef api"):
        estimator.set_params(loss=gbdt.CompiledLoss("losses", "absent")).fit(X, Y)
