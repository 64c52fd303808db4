"""The command line of the benchmarks."""

import argparse

from benches.suites import (
    accuracy,
    command_line,
    cores,
    drop_in,
    ensembles,
    features,
    forests,
    gpu,
    growth,
    interfaces,
    ordered,
    predict,
    sampling,
    scale,
    shap,
    shapes,
    stacks,
    train,
)
from gbdt import _core

BENCHMARKS = {
    "train": train,
    "accuracy": accuracy,
    "forests": forests,
    "predict": predict,
    "sampling": sampling,
    "features": features,
    "shapes": shapes,
    "interfaces": interfaces,
    "command-line": command_line,
    "drop-in": drop_in,
    "ensembles": ensembles,
    "growth": growth,
    "cores": cores,
    "ordered": ordered,
    "stacks": stacks,
    "shap": shap,
    "scale": scale,
    "gpu": gpu,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benches", description="Run the benchmarks on an idle machine."
    )
    subparsers = parser.add_subparsers(dest="benchmark", required=True)
    for name, module in BENCHMARKS.items():
        summary = str(module.__doc__).splitlines()[0]
        subparser = subparsers.add_parser(name, help=summary, description=module.__doc__)
        subparser.add_argument(
            "--threads",
            type=int,
            help="the thread count of every library",
            default=_core.get_available_cpu_count(),
        )
        module.add_arguments(subparser)
    options = parser.parse_args()
    BENCHMARKS[options.benchmark].run(options)


if __name__ == "__main__":
    main()
