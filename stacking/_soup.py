"""Model soups: weight averaging of neural networks."""

import copy
from collections.abc import Sequence
from typing import Any, Literal

import joblib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

# The weights of independently initialized networks have a correlation near 0.
_MIN_CORRELATION = 0.4


def soup(
    models: Sequence[Any],
    X: Any = None,
    y: ArrayLike | None = None,
    *,
    method: Literal["uniform", "greedy"] = "uniform",
    scoring: Any = None,
) -> Any:
    """Average the weights of several networks into one (Wortsman et al. 2022).

    All networks must be fine-tuned from the same initial weights. Otherwise their hidden units are
    in unrelated orders and a ValueError is raised: average their predictions with `bagging`
    instead.

    Parameters
    ----------
    models : list of fitted MLPClassifier or MLPRegressor
        The networks, or pipelines that end in one and have identical fitted preprocessing steps.
    X, y : optional
        For `method='greedy'`: validation data that no model was trained on.
    method : 'uniform' or 'greedy', default='uniform'
        'greedy' adds models from best to worst, keeping each that does not lower the score.
    scoring : str or scorer, optional
        The score for `method='greedy'`. The default is negative log loss or squared error.

    Returns
    -------
    estimator
        A new estimator of the same type. `ingredients_` lists the averaged indices of `models`.

    Examples
    --------
    >>> import copy
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neural_network import MLPClassifier
    >>> from stacking import soup
    >>> X, y = load_iris(return_X_y=True)
    >>> start = MLPClassifier(max_iter=2000, random_state=0).fit(X, y)
    >>> soup([copy.deepcopy(start).partial_fit(X[k::2], y[k::2]) for k in (0, 1)]).ingredients_
    [0, 1]
    """
    models = list(models)
    if not models:
        raise ValueError("a soup needs at least one model")
    if method not in ("uniform", "greedy"):
        raise ValueError(f"method must be 'uniform' or 'greedy', not {method!r}")
    if method == "uniform" and not (X is None and y is None and scoring is None):
        raise ValueError("X, y and scoring have no effect unless method='greedy'")
    for index, model in enumerate(models):
        _require_compatible(models[0], model, index)
    if method == "uniform":
        return _average_weights(models, list(range(len(models))))
    if X is None or y is None:
        raise ValueError("method='greedy' needs X and y: rows that no model was trained on")
    default_scoring = "neg_log_loss" if is_classifier(models[0]) else "neg_mean_squared_error"
    scorer = check_scoring(models[0], scoring or default_scoring)
    scores = [scorer(model, X, y) for model in models]
    first, *others = np.argsort(np.negative(scores), kind="stable").tolist()
    best, best_score = _average_weights(models, [first]), scores[first]
    for index in others:
        trial = _average_weights(models, [*best.ingredients_, index])
        if (trial_score := scorer(trial, X, y)) >= best_score:
            best, best_score = trial, trial_score
    return best


def _get_network(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def _require_compatible(reference: Any, model: Any, index: int) -> None:
    if not isinstance(network := _get_network(model), MLPClassifier | MLPRegressor):
        raise TypeError(f"a soup requires MLPs, but model {index} is a {type(network).__name__}")
    check_is_fitted(network)
    for (name, actual), expected in zip(
        _get_architecture(model).items(), _get_architecture(reference).values(), strict=True
    ):
        if actual != expected:
            raise ValueError(f"models 0 and {index} differ in their {name}")
    actual, expected = (
        np.concatenate([w.ravel() / (w.std() or 1) for w in _get_network(estimator).coefs_])
        for estimator in (model, reference)
    )
    if (correlation := np.corrcoef(actual, expected)[0, 1]) < _MIN_CORRELATION:
        raise ValueError(
            f"models 0 and {index} do not share a starting point: their weights have a correlation "
            f"of {correlation:.2f}. Fine-tune each from a copy of one network"
        )


def _get_architecture(model: Any) -> dict[str, Any]:
    network = _get_network(model)
    return {
        "kind": type(network),
        "layers": [weights.shape for weights in network.coefs_],
        "activation": (network.activation, network.out_activation_),
        "classes": np.asarray(getattr(network, "classes_", [])).tolist(),
        "columns": list(getattr(network, "feature_names_in_", [])),
        "preprocessing": joblib.hash(copy.deepcopy(model[:-1])) if model is not network else None,
    }


def _average_weights(models: list[Any], indices: list[int]) -> Any:
    mean = copy.deepcopy(models[indices[0]])
    for name in ("coefs_", "intercepts_"):
        layers = zip(
            *(getattr(_get_network(models[index]), name) for index in indices), strict=True
        )
        setattr(_get_network(mean), name, [np.mean(layer, axis=0) for layer in layers])
    mean.ingredients_ = indices
    return mean
