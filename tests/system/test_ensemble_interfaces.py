"""Forests and stacks from the command line and the C API match those of Python."""

import numpy as np
import pytest

import gbdt
from bagging import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.support import libgbdt
from tests.support.cli import HOUSES, PRICE, TRAIN, format_csv, write_file
from tests.support.subprocesses import run_python

LABELS = np.where(PRICE > 15, "high", "low")
FOREST_CASES = [
    ("random-forest", RandomForestRegressor, PRICE, {"max_features": 0.5}),
    ("random-forest", RandomForestClassifier, LABELS, {"voting": "hard"}),
    ("extra-trees", ExtraTreesRegressor, PRICE, {"min_samples_leaf": 3}),
    ("extra-trees", ExtraTreesClassifier, LABELS, {"criterion": "entropy"}),
]


@pytest.mark.parametrize(
    ("learner", "forest_class", "y", "parameters"),
    [
        *FOREST_CASES,
        ("random-forest", RandomForestClassifier, LABELS, {"class_weight": "balanced_subsample"}),
        ("extra-trees", ExtraTreesClassifier, LABELS, {"class_weight": "balanced"}),
    ],
)
def test_command_trains_the_python_forest(run_cli, learner, forest_class, y, parameters):
    write_file(format_csv(HOUSES.assign(y=y)))
    options = [f"--{name.replace('_', '-')}={value}" for name, value in parameters.items()]
    assert "20 trees" in run_cli(*TRAIN, "--target", "y", "--learner", learner, *options).err
    expected = forest_class(20, random_state=0, **parameters).fit(HOUSES, y).model_
    actual = gbdt.load("new.gbdt")
    np.testing.assert_array_equal(actual.predict_raw(HOUSES), expected.predict_raw(HOUSES))
    run_cli("evaluate", "new.gbdt", "data.csv")


@pytest.mark.parametrize(("learner", "forest_class", "y", "parameters"), FOREST_CASES)
def test_c_api_trains_the_python_forest(learner, forest_class, y, parameters):
    X = HOUSES[["floor area", "postcode", "city"]]
    examples = libgbdt.make_examples(libgbdt.make_column_table(X), y)
    task, learner_index = int(y is LABELS), 1 if learner == "random-forest" else 2
    model = libgbdt.train(task, examples, learner=learner_index, n_estimators=5, **parameters)
    expected = forest_class(5, random_state=0, **parameters).fit(X, y).model_
    assert libgbdt.serialize_model(model) == expected.to_bytes()
    with pytest.raises(libgbdt.LibraryError, match="validation set"):
        libgbdt.train(task, examples, examples, learner=learner_index)
    with pytest.raises(libgbdt.LibraryError, match="learning_rate"):
        libgbdt.train(task, examples, learner=learner_index, learning_rate=0.1)


def test_command_trains_a_stack(run_cli, tmp_path):
    write_file(format_csv(HOUSES.assign(y=LABELS)))
    arguments = "train data.csv --target y --learner stack --cv 2 --layers 1 --time-limit 3 -o out"
    run_python(  # the process entry point, which blocks pandas
        f"""
        import os, sys
        from gbdt._cli import command
        os.chdir({str(tmp_path)!r})
        sys.argv[1:] = {arguments.split()}
        command()
        """
    )
    assert (gbdt.load("out").predict(HOUSES) == LABELS).mean() > 0.8
    run_cli("evaluate", "out", "data.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--learner extra-trees --learning-rate 1 --offset rooms", "--learning-rate, --offset"),
        ("--learner random-forest --voting hard", "--voting has no effect on regression"),
        ("--learner random-forest --criterion gini", "--criterion must be"),
        ("--learner stack --max-depth 3", "does not support --max-depth"),
        ("--learner stack --layers 0.5", "layers must be"),
        ("--no-bootstrap", "--learner boosting does not support --bootstrap"),
    ],
)
def test_option_of_another_learner_is_rejected(run_cli, options, message):
    command = "train data.csv --target price -o new.gbdt " + options
    assert message in run_cli(*command.split(), exit_code=2).err
