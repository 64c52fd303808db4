"""The values of `gbdt train --learner`, and the parameters that each accepts."""

from gbdt._runtime import get_parameter_specs

BOOSTING, RANDOM_FOREST, EXTRA_TREES, STACK = LEARNERS = (
    "boosting",
    "random-forest",
    "extra-trees",
    "stack",
)

# warm_start needs a fitted estimator, and a model file has no out-of-bag results. --quiet,
# --categorical and --text replace the last three.
_EXCLUDED_PARAMETERS = {
    "warm_start",
    "oob_score",
    "oob_importance",
    "ccp_alpha",
    "verbose",
    "categorical_features",
    "text_features",
}

# The name, default value, allowed values and description of a parameter.
OptionSpec = tuple[str, str, str, str]

_STACK_SPECS: list[OptionSpec] = [
    (
        "final_estimator",
        "'greedy'",
        "'greedy' or 'linear'",
        "The combiner: a weighted mean, or a linear model with non-negative weights.",
    ),
    ("layers", "'auto'", "'auto' or an integer", "The maximum number of layers."),
    ("n_repeats", "1", "an integer", "The number of times that the folds are sampled."),
    (
        "refit",
        "False",
        "True, False",
        "Whether each base learner is refitted on all rows instead of averaging its fold models.",
    ),
    (
        "latency_budget",
        "None",
        "None or a number",
        "The maximum time, in seconds, for the kept base learners to predict one row.",
    ),
]
_STACK_SHARED_PARAMETERS = {"cv", "monotonic_cst", "time_limit", "n_jobs", "random_state"}


def get_option_specs(learner: str) -> list[OptionSpec]:
    """Returns the parameters of `learner` that are command-line options."""
    if learner == STACK:
        shared = [spec for spec in get_parameter_specs() if spec[0] in _STACK_SHARED_PARAMETERS]
        return shared + _STACK_SPECS
    specs = get_parameter_specs("boosting" if learner == BOOSTING else "forest")
    return [spec for spec in specs if spec[0] not in _EXCLUDED_PARAMETERS]


def get_all_parameter_names() -> list[str]:
    return [*{name: None for learner in LEARNERS for name, *_ in get_option_specs(learner)}]
