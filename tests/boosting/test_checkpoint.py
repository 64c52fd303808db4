"""An interrupted fit resumes from its checkpoint, and gives the model of an uninterrupted fit."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import gbdt
from gbdt import GBDTClassifier, GBDTRanker, GBDTRegressor
from gbdt._cli import main
from tests.support.datasets import make_mixed_frame

X, Y = make_mixed_frame(400)
LABELS = np.digitize(Y, [0, 1])
AUTOMATIC = {"learning_rate": 0.5, "n_iter_no_change": 6, "max_leaf_nodes": 6}


def interrupt_fit(estimator, round_count, y=Y, table=X, callbacks=(), **arguments):
    """Returns the checkpoint files that a fit leaves if it fails after `round_count` rounds."""

    def raise_interrupt(progress):
        if progress.number == round_count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clone(estimator).fit(table, y, callbacks=[*callbacks, raise_interrupt], **arguments)
    return sorted(Path(estimator.checkpoint_path).glob("*.checkpoint"))


def assert_matches_uninterrupted_fit(estimator, y=Y, table=X, **arguments):
    expected = clone(estimator).set_params(checkpoint_path=None, checkpoint_interval=None)
    expected.fit(table, y, **arguments)
    actual = clone(estimator).fit(table, y, **arguments)
    assert actual.model_.to_bytes() == expected.model_.to_bytes()
    np.testing.assert_equal(actual.history_, expected.history_)


@pytest.mark.parametrize(
    ("estimator", "y", "arguments"),
    [
        (GBDTRegressor(**AUTOMATIC), Y, {}),
        (GBDTClassifier(8, subsample=0.5, sampling="gradient", metric="accuracy"), LABELS, {}),
        (GBDTClassifier(8, sketch_size=2), LABELS, {"sample_weight": np.arange(400) % 3}),
        (GBDTRegressor(8, loss="quantile", quantile=[0.2, 0.8], split_search="coarse"), Y, {}),
        (GBDTRegressor(8, loss=lambda y, raw: (raw - y, np.ones_like(y))), Y, {}),
        (GBDTRegressor(8, dropout_rate=0.4, max_features_per_tree=0.6), Y, {}),
        (
            GBDTRegressor(8, learning_rate=[0.3, 0.1] * 4, subsample=0.5, subsample_interval=3),
            Y,
            {},
        ),
        (GBDTRanker(8), LABELS, {"qid": np.arange(400) // 20}),
    ],
)
def test_resumed_fit_grows_no_saved_tree_again(estimator, y, arguments, tmp_path):
    estimator = clone(estimator).set_params(checkpoint_path=tmp_path, n_jobs=1)
    (path,) = interrupt_fit(estimator, 4, y, **arguments)
    saved = path.read_bytes()
    estimator.set_params(n_jobs=2)
    # A tree that was grown again would be appended. Only speculative trials depend on `n_jobs`.
    assert interrupt_fit(clone(estimator).set_params(n_jobs=1), 4, y, **arguments) == [path]
    assert path.read_bytes() == saved != b""
    assert_matches_uninterrupted_fit(estimator, y, **arguments)
    assert not path.exists()


def test_automatic_mode_resumes_with_the_learning_rates_of_a_callback(tmp_path):
    callbacks = [lambda progress: progress.set_learning_rate(0.5 * 0.7**progress.number)]
    estimator = GBDTRegressor(**AUTOMATIC, checkpoint_path=tmp_path)
    interrupt_fit(estimator, 4, callbacks=callbacks)
    assert_matches_uninterrupted_fit(estimator, callbacks=callbacks)


def test_file_grows_by_appending_a_bounded_record_for_each_tree(tmp_path):
    estimator = GBDTRegressor(99, max_leaf_nodes=4, checkpoint_path=tmp_path)
    short, long = (interrupt_fit(estimator, count)[0].read_bytes() for count in (10, 40))
    assert long.startswith(short)
    assert len(long) == pytest.approx(4 * len(short), rel=0.1)


def test_truncated_or_corrupt_file_gives_the_same_model(tmp_path):
    estimator = GBDTRegressor(6, checkpoint_path=tmp_path)
    (path,) = interrupt_fit(estimator, 5)
    saved = path.read_bytes()
    for index in [0, 9, 15, len(saved) - 1, *np.random.default_rng(0).integers(len(saved), size=4)]:
        for damaged in (
            saved[:index],
            saved[:index] + bytes([saved[index] ^ 64]) + saved[index + 1 :],
        ):
            path.write_bytes(damaged)
            assert_matches_uninterrupted_fit(estimator)


@pytest.mark.parametrize(
    ("parameters", "arguments"),
    [
        ({"l2_regularization": 1}, {}),
        ({"random_state": 1, "subsample": 0.5}, {}),
        ({}, {"y": np.append(Y[:-1], 9)}),
        ({}, {"table": X.assign(many=X.many.to_numpy()[::-1])}),
        ({}, {"table": X.assign(x=X.x * 2)}),
        ({}, {"sample_weight": 1 + np.arange(400) % 2}),
        ({}, {"callbacks": [lambda progress: progress.set_learning_rate(0.3)]}),
        ({}, {"init_model": GBDTRegressor(1).fit(X, Y).model_}),
    ],
)
def test_trees_of_another_fit_are_never_used(parameters, arguments, tmp_path):
    """The other fit's file is even given this fit's name."""
    estimator = GBDTRegressor(6, checkpoint_path=tmp_path / "this")
    other = clone(estimator).set_params(checkpoint_path=tmp_path / "other", **parameters)
    interrupt_fit(other, 5, **arguments)[0].replace(interrupt_fit(estimator, 1)[0])
    assert_matches_uninterrupted_fit(estimator)


def test_trees_of_another_loss_function_are_never_used(tmp_path):
    def make_loss(factor):
        return lambda y, raw: (
            (raw - y) * np.where(abs(raw - y) < 0.01, factor, 1),
            np.ones_like(y),
        )

    interrupt_fit(GBDTRegressor(6, loss=make_loss(50), checkpoint_path=tmp_path), 5)
    assert_matches_uninterrupted_fit(GBDTRegressor(6, loss=make_loss(1), checkpoint_path=tmp_path))


def test_concurrent_fits_and_unrelated_files_share_a_directory(tmp_path):
    (tmp_path / "notes.txt").write_text("keep")
    estimator = GBDTRegressor(6, checkpoint_path=tmp_path, checkpoint_interval=0)

    def fit_clones(progress):
        if progress.number == 2:
            assert_matches_uninterrupted_fit(estimator)
            assert_matches_uninterrupted_fit(clone(estimator).set_params(max_depth=2))

    (path,) = interrupt_fit(estimator, 4, callbacks=[fit_clones])
    saved = path.read_bytes()
    assert interrupt_fit(estimator, 4)[0].read_bytes() == saved
    assert_matches_uninterrupted_fit(estimator)
    with pytest.raises(OSError, match=r"notes\.txt"):
        estimator.set_params(checkpoint_path=tmp_path / "notes.txt").fit(X, Y)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["keep"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"checkpoint_path": None, "checkpoint_interval": 5}, "checkpoint_interval has no effect"),
        ({"checkpoint_path": ""}, "checkpoint_path is empty"),
        ({"random_state": None}, "random_state"),
        ({"ordered_boosting": True}, "ordered_boosting"),
    ],
)
def test_fit_that_cannot_resume_is_rejected(parameters, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        GBDTRegressor(2, checkpoint_path=tmp_path).set_params(**parameters).fit(X, Y)


def test_killed_command_resumes_to_the_same_model(tmp_path):
    X.assign(y=Y).to_csv(tmp_path / "data.csv", index=False)
    command = ["train", str(tmp_path / "data.csv"), "--target", "y", "--n-jobs", "1"]
    command += [f"--{name.replace('_', '-')}={value}" for name, value in AUTOMATIC.items()]
    options = ["--checkpoint-path", str(tmp_path / "a,1"), "--checkpoint-interval", "0"]
    options += ["-o", str(tmp_path / "resumed.gbdt")]
    script = """
import os, signal, sys
from gbdt._cli import fit, main
monitor_rounds = fit.monitor_rounds
def kill_process(progress):
    if progress.number == 3:
        os.kill(os.getpid(), signal.SIGKILL)
fit.monitor_rounds = lambda _, *rest: monitor_rounds([kill_process], *rest)
main(sys.argv[1:])
"""
    root = Path(gbdt.__file__).parents[1]
    process = subprocess.run([sys.executable, "-c", script, *command, *options], cwd=root)
    assert process.returncode == -signal.SIGKILL
    (path,) = (tmp_path / "a,1").iterdir()
    assert path.stat().st_size > 0
    assert main([*command, *options]) == main([*command, "-o", str(tmp_path / "fresh.gbdt")]) == 0
    assert (tmp_path / "resumed.gbdt").read_bytes() == (tmp_path / "fresh.gbdt").read_bytes()
    assert not path.exists()
