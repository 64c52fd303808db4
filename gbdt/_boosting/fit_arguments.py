"""The data arguments of `fit`, for the training rows and for each evaluation set."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from gbdt._runtime import InputError, mark_argument

EvalSets = Mapping[str, tuple[Any, ...]]

_EVAL_SET_OPTIONS = "sample_weight", "offset", "qid"


class FitArguments(NamedTuple):
    """The arguments of `fit` for the training rows, or for an evaluation set."""

    X: Any
    y: Any
    weights: ArrayLike | None
    offset: ArrayLike | None
    qid: ArrayLike | None = None


def check_validation_arguments(estimator: Any, arguments: FitArguments) -> None:
    """Raise if the validation `arguments` are incomplete, or if `estimator.cv` has a conflict."""
    is_incomplete = arguments.X is None or arguments.y is None
    if is_incomplete and any(argument is not None for argument in arguments):
        raise ValueError("validation data needs both X_val and y_val")
    conflicting_arguments = {
        "X_val": arguments.X is not None,
        "validation_fraction": estimator.validation_fraction is not None,
        "early_stopping=False": not estimator.early_stopping,
    }
    for name, is_set in conflicting_arguments.items():
        if is_set and estimator.cv is not None:
            raise ValueError(f"cv chooses the validation rows, so it cannot be used with {name}")


def parse_eval_sets(eval_sets: EvalSets | None, is_ranker: bool) -> dict[str, FitArguments]:
    """Return the arguments of each set in the `eval_sets` argument of `fit`, by name."""
    if eval_sets is None:
        return {}
    if not isinstance(eval_sets, Mapping) or not all(isinstance(name, str) for name in eval_sets):
        raise InputError(
            mark_argument("eval_sets"), " must map names to tuples, such as {'test': (X, y)}"
        )
    valid_options = _EVAL_SET_OPTIONS if is_ranker else _EVAL_SET_OPTIONS[:-1]
    arguments = {}
    for name, entry in eval_sets.items():
        argument = mark_argument(f"eval_sets['{name}']")
        match entry:
            case (X, y) if X is not None and y is not None:
                options: Mapping[str, Any] = {}
            case (X, y, Mapping() as options) if X is not None and y is not None:
                pass
            case _:
                raise InputError(argument, " must be (X, y), or (X, y, a dict of options)")
        for option in options.keys() - set(valid_options):
            raise InputError(argument, f" has the option {option!r}: choose from {valid_options}")
        arguments[name] = FitArguments(X, y, *map(options.get, _EVAL_SET_OPTIONS))
    return arguments
