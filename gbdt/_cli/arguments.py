"""Command-line argument parsing and help text."""

import argparse
import ast
import io
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NoReturn

from gbdt import _core
from gbdt._cli.column_names import split_names
from gbdt._cli.learners import (
    BOOSTING,
    LEARNERS,
    RANDOM_FOREST,
    STACK,
    OptionSpec,
    get_all_parameter_names,
    get_option_specs,
)
from gbdt._cli.messages import UsageError
from gbdt._runtime import REFIT_PARAMETERS

TASKS = list(_core.Task.__members__)

_EXIT_CODES = """exit codes:
  0    success
  1    invalid input file or data
  2    invalid command-line arguments
  130  interrupted"""

_COMMANDS = {
    "train": (
        "Train a model on a CSV or Parquet file.",
        "train houses.csv --target price --ignore id -o houses.gbdt",
        "train claims.parquet --target claims --loss poisson --offset log_years -o claims.gbdt",
        "train houses.csv --target price --monotonic-cst area=1,age=-1 -o houses.gbdt",
        "train houses.csv --target price --learner stack --time-limit 300 -o houses.gbdt",
    ),
    "predict": (
        "Write predictions for each row of a file.",
        "predict houses.gbdt new.csv --keep id",
        "predict houses.gbdt new.parquet -o prices.parquet",
    ),
    "evaluate": (
        "Evaluate a model on a file that contains the target column.",
        "evaluate houses.gbdt test.csv",
        "evaluate houses.gbdt test.csv --target sold_for --json",
    ),
    "inspect": (
        "Describe a model: its columns, classes, trees and importances.",
        "inspect houses.gbdt",
        "inspect houses.gbdt --json > houses.json",
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Reports an unknown option first, since it is often a misspelled required option."""
        known_options = [
            option for option in self._option_string_actions if option.startswith("--")
        ]
        for argument in args if self._subparsers is None else []:
            option = argument.partition("=")[0]
            if option == "--":
                break
            if option.startswith("--") and option not in known_options:
                self.error(_describe_unknown_option(option, known_options))
        return super().parse_known_args(args, namespace)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser_options: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter}
    parser = _Parser(
        "gbdt",
        description="Gradient-boosted trees for CSV and Parquet files.",
        epilog=_format_epilog([first_example for _, first_example, *_ in _COMMANDS.values()]),
        **parser_options,
    )
    parsers = parser.add_subparsers(dest="command", required=True)
    train, predict, evaluate, inspect = (
        parsers.add_parser(
            name,
            help=description,
            description=description,
            epilog=_format_epilog(examples),
            **parser_options,
        )
        for name, (description, *examples) in _COMMANDS.items()
    )
    for command in (predict, evaluate, inspect):
        command.add_argument("model", help="a model file")
    for command in (train, predict, evaluate):
        command.add_argument(
            "data",
            help="a CSV, TSV or libsvm file (also .gz or .zst), or a Parquet file or directory",
        )
        command.add_argument("-q", "--quiet", action="store_true", help="disable the progress bar")
    _add_train_options(train)
    _add_predict_options(predict)
    _add_evaluate_options(evaluate)
    for command in (predict, evaluate):
        _add_inference_options(command)
    for command in (train, predict, evaluate):
        _add_text_format_options(command)
    _add_parameter_options(train)
    inspect.add_argument("--json", action="store_true", help="print the full model as JSON")
    inspect.add_argument(
        "--top", type=int, default=20, metavar="N", help="number of columns to list (default: 20)"
    )
    return parser.parse_args(argv)


def get_user_parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the training parameters that were set. Raises for an option of another learner."""
    values = vars(arguments)
    parameters = {name: values[name] for name in get_all_parameter_names() if name in values}
    unsupported_names = parameters.keys() - {
        name for name, *_ in get_option_specs(arguments.learner)
    }
    if arguments.learner != BOOSTING:
        unsupported_names |= {
            n for n in ("validation", "eval_set", "init_model", "offset", "query") if values[n]
        }
    if unsupported_names:
        options = ", ".join(sorted(map(format_option_name, unsupported_names)))
        raise UsageError(f"--learner {arguments.learner} does not support {options}")
    if arguments.refit_decay is not None:
        _check_refit_options(arguments, parameters)
    return parameters


def _check_refit_options(arguments: argparse.Namespace, parameters: dict[str, Any]) -> None:
    if not arguments.init_model:
        raise UsageError("--refit-decay requires --init-model")
    names = parameters.keys() - {*REFIT_PARAMETERS, "class_weight"}
    names |= {
        n for n in ("validation", "eval_set", "group", "categorical") if getattr(arguments, n)
    }
    if names:
        options = ", ".join(sorted(map(format_option_name, names)))
        raise UsageError(f"--refit-decay keeps the splits, so it cannot be used with {options}")


def format_option_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def _add_train_options(command: argparse.ArgumentParser) -> None:
    command.usage = "gbdt train data --target COLUMNS -o MODEL [options]"
    add_argument = command.add_argument
    add_argument("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    _add_column_list_option(
        command, "--target", "target columns (required except for a libsvm file)"
    )
    add_argument(
        "--learner",
        choices=LEARNERS,
        default=BOOSTING,
        help="the kind of model (default: boosting)",
    )
    add_argument(
        "--task",
        choices=TASKS,
        help="learning task (default: inferred from the target and the loss)",
    )
    add_argument(
        "--validation",
        metavar="FILE",
        help="validation set for early stopping, instead of a holdout of the training data",
    )
    add_argument(
        "--init-model",
        metavar="MODEL",
        help="a gbdt, LightGBM, XGBoost or CatBoost file to which --n-estimators rounds are added",
    )
    add_argument(
        "--refit-decay",
        type=float,
        metavar="FRACTION",
        help="refit the leaves of --init-model instead of adding rounds, and keep this fraction "
        "of each old value",
    )
    add_argument(
        "--eval-set",
        action="append",
        default=[],
        metavar="FILE",
        help="a further file whose metrics are reported, and do not affect the model (repeatable)",
    )
    add_argument("--weight", metavar="COLUMN", help="sample weight column")
    add_argument(
        "--group",
        metavar="COLUMN",
        help="group ID column; validation splits keep each group together",
    )
    add_argument("--query", metavar="COLUMN", help="query ID column, for ranking")
    _add_column_list_option(
        command, "--offset", "columns added to the raw score, such as the log of an exposure"
    )
    _add_column_list_option(
        command, "--ignore", "columns to exclude from the features, such as IDs"
    )
    _add_column_list_option(
        command,
        "--categorical --categorical-features",
        "columns to treat as categorical, regardless of their values",
    )
    _add_column_list_option(
        command,
        "--text --text-features",
        "columns to treat as free text, or '' for none (default: detected)",
    )
    command.set_defaults(text=None)
    _add_column_list_option(
        command, "--numeric", "columns to parse as numeric, even with leading zeros"
    )


def _add_predict_options(command: argparse.ArgumentParser) -> None:
    add_argument = command.add_argument
    add_argument(
        "-o",
        "--output",
        default="-",
        metavar="FILE",
        help="a .csv, .tsv (also .gz or .zst) or .parquet file (default: CSV on standard output)",
    )
    _add_column_list_option(command, "--keep", "columns to copy to the output, such as IDs")
    add_argument("--raw", action="store_true", help="write raw scores, before the link function")
    add_argument(
        "--explain",
        action="store_true",
        help="add each column's SHAP value, on the raw score scale",
    )
    add_argument(
        "--verbatim",
        action="store_true",
        help="do not prefix ' to strings that resemble spreadsheet formulas",
    )


def _add_evaluate_options(command: argparse.ArgumentParser) -> None:
    add_argument = command.add_argument
    _add_column_list_option(command, "--target", "target columns (default: as in training)")
    add_argument("--weight", metavar="COLUMN", help="sample weight column (default: none)")
    add_argument("--query", metavar="COLUMN", help="query ID column (default: as in training)")
    add_argument("--json", action="store_true", help="print the metrics as JSON")


def _add_inference_options(command: argparse.ArgumentParser) -> None:
    offsets = command.add_mutually_exclusive_group()
    _add_column_list_option(
        offsets, "--offset", "columns added to the raw score (default: as in training)"
    )
    offsets.add_argument(
        "--zero-offset", action="store_true", help="use an offset of 0, which predicts the rate"
    )
    command.add_argument(
        "--n-rounds", type=int, metavar="N", help="use only the first N rounds (default: all)"
    )
    command.add_argument(
        "--n-jobs", type=int, metavar="N", help="number of threads (default: all cores)"
    )


def _add_text_format_options(command: argparse.ArgumentParser) -> None:
    add_argument = command.add_argument_group(
        "reading text files",
        "The format is detected automatically. These options override the detection.",
    ).add_argument
    add_argument(
        "--separator",
        type=_parse_separator,
        metavar="CHARACTER",
        help="field delimiter: a character, 'tab' or 'space'",
    )
    add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether the file has a header row"
    )
    add_argument("--decimal", choices=["point", "comma"], help="the decimal mark")
    add_argument(
        "--date-order", choices=["dmy", "mdy", "ymd"], help="field order of dates such as 01/02/03"
    )
    add_argument(
        "--encoding",
        type=_parse_encoding,
        default="utf-8",
        help="a Python codec name, such as cp1252 (default: utf-8)",
    )
    add_argument(
        "--first-index", type=int, choices=[0, 1], help="first feature index of a libsvm file"
    )
    add_argument(
        "--missing",
        type=split_names,
        action="extend",
        metavar="STRINGS",
        help="strings that denote a missing value, replacing the defaults (NA, NULL, etc.)",
    )


def _add_parameter_options(command: argparse.ArgumentParser) -> None:
    syntax = "Write a list as a,b and a mapping as a=1,b=-1, or use Python literal syntax."
    added_names: set[str] = set()
    for title, learner in ("boosting", BOOSTING), ("forest", RANDOM_FOREST), ("stack", STACK):
        specs = get_option_specs(learner)
        shared_options = [format_option_name(name) for name, *_ in specs if name in added_names]
        group_description = f"Also {', '.join(shared_options)}." if shared_options else syntax
        group = command.add_argument_group(f"{title} parameters", textwrap.fill(group_description))
        for spec in specs:
            if spec[0] not in added_names:
                _add_parameter_option(group, spec)
        added_names.update(name for name, *_ in specs)


def _add_parameter_option(group: Any, spec: OptionSpec) -> None:
    name, default, allowed_values, description = spec
    argument_options: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
    if name.endswith("_path"):
        argument_options = {"metavar": "PATH"}
    elif not allowed_values.startswith("True, False"):
        argument_options = {"type": _parse_parameter_value, "metavar": "VALUE"}
        description += " Takes " + re.sub("(,| or) a function", "", allowed_values) + "."
    text = f"{description} (default: {default})".replace("%", "%%")
    group.add_argument(
        format_option_name(name), default=argparse.SUPPRESS, help=text, **argument_options
    )


def _add_column_list_option(command: Any, options: str, description: str) -> None:
    command.add_argument(
        *options.split(),
        type=split_names,
        action="extend",
        default=[],
        metavar="COLUMNS",
        help=description,
    )


def _parse_parameter_value(text: str) -> Any:
    if text.startswith(("[", "{")):
        return _parse_literal(text)
    items = split_names(text)
    if items and all("=" in item for item in items):
        pairs = (item.rpartition("=") for item in items)
        return {key: _parse_literal(value) for key, _, value in pairs}
    return [*map(_parse_literal, items)] if len(items) > 1 else _parse_literal(text)


def _parse_literal(text: str) -> Any:
    try:
        return ast.literal_eval("None" if text == "none" else text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _parse_separator(text: str) -> str:
    separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
        raise argparse.ArgumentTypeError(
            f"expected an ASCII character, 'tab' or 'space', not {text!r}"
        )
    return separator


def _parse_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return name


def _describe_unknown_option(option: str, known_options: list[str]) -> str:
    """Suggests an option. The core matches misspellings and other libraries' parameter names."""
    name, *known_names = (argument[2:].replace("-", "_") for argument in (option, *known_options))
    suggestions = re.findall(r"'(\w+)'", _core.format_unknown_parameter_error(name, known_names))[
        1:
    ]
    suggestions = suggestions or [
        known_name
        for known_name in known_names
        if known_name.startswith(name) or name.startswith(known_name)
    ]
    hint = f": did you mean {format_option_name(suggestions[0])}?" if suggestions else ""
    return f"there is no option {option}{hint}"


def _format_epilog(examples: Sequence[str]) -> str:
    return "examples:\n" + "".join(f"  gbdt {line}\n" for line in examples) + "\n" + _EXIT_CODES
