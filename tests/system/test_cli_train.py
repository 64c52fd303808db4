"""Compares `gbdt train` with the equivalent Python calls."""

import json
import os

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import gbdt
from gbdt._runtime.parameters import get_parameter_specs
from tests.support.cli import (
    HOUSES,
    MODEL,
    PREDICT,
    PRICE,
    RNG,
    ROW_COUNT,
    TABLE,
    TRAIN,
    assert_close,
    assert_saved_model_matches,
    format_csv,
    parse_output,
    write_file,
)

CSV_VARIANTS = {
    "clean": format_csv(),
    "european": format_csv(sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="#N/A"),
    "spreadsheet": "\ufeffHouses, by price\r\n\r\n"
    + format_csv(
        TABLE.assign(**{"floor area": TABLE["floor area"].map("{:,.2f}".format)}),
        lineterminator="\r\n",
        date_format="%m/%d/%y %I:%M %p",
    ).replace("True", "TRUE"),
    "typed": format_csv(sep="\t", date_format="%d %b %Y", na_rep="NA", index=True)
    .replace("\t", " \t ")
    .replace("ã", "a\u0303")
    .replace("\n", "\n\n"),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_trains_and_predicts_like_dataframe(run_cli, variant):
    write_file(CSV_VARIANTS[variant])
    assert "Task: regression" in run_cli(*TRAIN, "--target", "price").err
    assert gbdt.load("new.gbdt").categories == MODEL.categories
    assert_saved_model_matches(MODEL, HOUSES)
    assert_close(parse_output(run_cli(*PREDICT)).prediction, MODEL.predict(HOUSES))


def test_column_type_is_inferred_from_all_rows(run_cli):
    first_row = {"code": "1000", "size": "1", "remark": "", "day": "01/01/2024", "y": 0.5}
    last_row = {"code": "0100", "size": "1.5", "remark": "late", "day": "13/01/2024", "y": 2.5}
    write_file(format_csv(pd.DataFrame([first_row] * 3000 + [last_row] * 50)))
    run_cli(*TRAIN, "--target", "y")
    assert gbdt.load("new.gbdt").categories == {0: ["0100", "1000"], 2: ["late"]}


def test_column_roles_and_parameters_are_passed_to_estimator(run_cli):
    extra_columns = {
        "w": RNG.random(ROW_COUNT),
        "log years": RNG.normal(size=ROW_COUNT),
        "id": np.arange(ROW_COUNT),
    }
    write_file(format_csv(TABLE.assign(**extra_columns)[:80]) + ",,,,,,,,,\n")
    write_file(format_csv(TABLE.assign(**extra_columns)[80:]), "valid.csv")
    options = "--loss poisson --weight w --ignore id --categorical rooms --validation valid.csv"
    options += " --monotonic-cst built=-1 --max-leaf-nodes none --no-early-stopping"
    run_cli(*TRAIN, "--target", "price", "--offset", "log years", *options.split())
    estimator = gbdt.GBDTRegressor(
        20,
        loss="poisson",
        categorical_features=["rooms"],
        monotonic_cst={"built": -1},
        max_leaf_nodes=None,
    ).fit(HOUSES[:80], PRICE[:80], extra_columns["w"][:80], offset=extra_columns["log years"][:80])
    predict, rows = ("predict", "new.gbdt", "valid.csv"), HOUSES[80:]
    expected = estimator.predict(rows, offset=extra_columns["log years"][80:])
    assert_close(parse_output(run_cli(*predict)).prediction, expected)
    rates = np.exp(parse_output(run_cli(*predict, "--zero-offset", "--raw")).raw)
    np.testing.assert_allclose(rates, estimator.predict(rows, offset=0), rtol=1e-6)


def test_query_column_trains_ranker_and_is_stored_in_model(run_cli):
    grades, queries = (PRICE // 8).astype(int), np.arange(ROW_COUNT) // 20
    write_file(format_csv(HOUSES.assign(grade=grades, q=queries)))
    run_cli(*TRAIN, "--target", "grade", "--query", "q", "--max-depth", "1")
    ranker = gbdt.GBDTRanker(20, max_depth=1).fit(HOUSES, grades, qid=queries)
    assert_saved_model_matches(ranker, HOUSES)
    scores = json.loads(run_cli("evaluate", "new.gbdt", "data.csv", "--json").out)
    assert scores["ndcg@10"] == pytest.approx(ranker.score(HOUSES, grades, qid=queries))


def test_every_parameter_is_an_option(run_cli):
    words = set(run_cli("train", "--help").out.replace(",", " ").split())
    missing_options = {
        name for name, *_ in get_parameter_specs() if "--" + name.replace("_", "-") not in words
    }
    assert missing_options == {"warm_start", "verbose"}


@pytest.mark.parametrize(
    ("options", "exit_code", "message"),
    [
        ("--targt price", 2, "did you mean --target?"),
        ("--target price --num-leaves 9", 2, "did you mean --max-leaf-nodes?"),
        ("--target price --learning-rate -1", 2, "--learning-rate must be a number"),
        ("--target garden --quantile 0.5", 2, "--quantile has no effect on classification"),
        ("--target price -o data.csv", 2, "would overwrite data.csv"),
        ("--target prise", 1, "no column 'prise': did you mean 'price'?"),
        ("--target rooms", 1, "column 'rooms' is missing in row 1"),
        ("--target price --validation none.csv", 1, "none.csv: No such file"),
    ],
)
def test_invalid_option_is_named_in_error(run_cli, options, exit_code, message):
    assert message in run_cli(*TRAIN, *options.split(), exit_code=exit_code).err
    assert sorted(os.listdir()) == ["data.csv", "model.gbdt"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n01/02/2024,1\n", "'01/02/2024', which is ambiguous: pass --date-order dmy or"),
        ("x;y\n1.234;1\n", "'1.234', which is ambiguous: pass --decimal point or"),
        ("x,y\n1,1\n2,1\nunknown,0\n", "column 'x' has 'unknown' in row 3, which is not a number"),
        ("x,y\n(5),1\n(7),0\n", "column 'x' has '(5)' in row 1"),
        ("x,y\n1,5%\n0,7%\n", "the target contains amounts such as '5%'"),
        ("x,y\n1,1\n1,5,1\n", "row 2 has more fields"),
        ("x,x,y\n1,2,1\n", "'x' more than once"),
        (b"x,y\n\xe9,1\n", "pass --encoding"),
        ("x,y\n1,1\n2,-1\n", "column 'y' is -1 in row 2"),
        ("x,y\n" + "1,2\n" * 9 + "9,18\n", "the last row is the sum of the others"),
        ("", "is empty"),
    ],
)
def test_ambiguous_or_malformed_file_is_rejected(run_cli, text, message):
    write_file(text)
    assert message in run_cli(*TRAIN, "--target", "y", "--loss", "poisson", exit_code=1).err


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ("--class-weight balanced", gbdt.GBDTClassifier(20, class_weight="balanced")),
        ("--class-weight true=3", gbdt.GBDTClassifier(20, class_weight={True: 3})),
        ("--cv 3 --random-state 5", gbdt.GBDTClassifier(20, cv=3, random_state=5)),
        ("--n-estimators auto --effort quick", gbdt.GBDTClassifier(effort="quick")),
    ],
)
def test_train_matches_python_estimator(run_cli, options, estimator):
    write_file(format_csv(HOUSES.assign(y=PRICE > 18)))
    run_cli(*TRAIN, "--target", "y", *options.split())
    estimator.fit(HOUSES, PRICE > 18)
    actual = gbdt.load("new.gbdt").predict_proba(HOUSES)
    np.testing.assert_array_equal(actual, estimator.predict_proba(HOUSES))


def test_headerless_columns_are_matched_by_position(run_cli):
    write_file(format_csv(TABLE[["price", *HOUSES]], header=False))
    run_cli(*TRAIN, "--target", "0")
    assert_close(
        parse_output(run_cli("predict", "new.gbdt", "data.csv")).prediction, MODEL.predict(HOUSES)
    )
    write_file(format_csv(HOUSES, header=False))
    assert_close(
        parse_output(run_cli("predict", "new.gbdt", "data.csv")).prediction, MODEL.predict(HOUSES)
    )
    assert "--no-header" in run_cli(*PREDICT, exit_code=1).err
    assert_close(parse_output(run_cli(*PREDICT, "--no-header")).prediction, MODEL.predict(HOUSES))
    write_file(format_csv(HOUSES.iloc[:, 1:], header=False))
    assert (
        "takes 6 columns by position" in run_cli("predict", "new.gbdt", "data.csv", exit_code=1).err
    )


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_file_with_queries_trains_a_ranker(run_cli, zero_based):
    X = sparse.csr_matrix(np.random.default_rng(0).integers(0, 3, (ROW_COUNT, 4)) / 2)
    grades, queries = (2 * X[:, 1]).toarray().ravel(), np.arange(ROW_COUNT) // 20
    dump_svmlight_file(X, grades, "data.csv", zero_based=zero_based, query_id=queries, comment="a")
    assert "Task: ranking" in run_cli(*TRAIN, "--validation", "data.csv", "--no-early-stopping").err
    ranker = gbdt.GBDTRanker(20).fit(X, grades, qid=queries)
    assert_saved_model_matches(ranker, X)
    scores = json.loads(run_cli("evaluate", "new.gbdt", "data.csv", "--json").out)
    assert scores["ndcg@10"] == pytest.approx(ranker.score(X, grades, qid=queries))
    write_file(f"0 qid:7 {2 - zero_based}:1\n")
    expected = ranker.predict([[0, 1, 0, 0]])
    assert_close(
        parse_output(run_cli("predict", "new.gbdt", "data.csv", "--keep", "qid")), [[7, *expected]]
    )
    ranker.save("model.gbdt")
    assert "pass --first-index" in run_cli(*PREDICT, exit_code=1).err
    assert_close(
        parse_output(run_cli(*PREDICT, f"--first-index={1 - zero_based}")).prediction, expected
    )
