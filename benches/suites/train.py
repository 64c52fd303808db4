"""Fit time at equal work: the same trees, leaves, learning rate and bins, without sampling."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benches.harness import report, workloads
from benches.harness.job import Job
from benches.harness.timing import FitMeasurement, stage_split
from benches.libraries.boosters import BOOSTERS, filter_installed, measure_booster

PEERS = [name for name in BOOSTERS if not name.startswith(("gbdt", "catboost"))]
# A peer whose loss exceeds the reference loss by this factor is not doing equal work.
LOSS_TOLERANCE = 1.02


@dataclass(frozen=True)
class Comparison:
    variants: dict[str, FitMeasurement]
    peers: dict[str, FitMeasurement]

    @property
    def reference_loss(self) -> float:
        return self.peers.get("lightgbm", next(iter(self.peers.values()))).loss

    @property
    def fastest_peer(self) -> str:
        max_loss = LOSS_TOLERANCE * self.reference_loss
        eligible_peers = (name for name, result in self.peers.items() if result.loss <= max_loss)
        return min(eligible_peers, key=lambda name: self.peers[name].fit_seconds)

    def compute_speedup(self, variant: str) -> float:
        return self.peers[self.fastest_peer].fit_seconds / self.variants[variant].fit_seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=Path, help="a directory of Parquet files with a `target` column"
    )
    parser.add_argument("--workloads", nargs="+", help="generated workloads or file names")
    parser.add_argument("--peers", nargs="+", default=PEERS, metavar="PEER", help=" ".join(PEERS))
    parser.add_argument("--simd", nargs="+", default=[], help="additional GBDT_SIMD values to run")
    parser.add_argument("--chart", type=Path, help="draw the fit times into this image file")


def run(options: argparse.Namespace) -> None:
    peers = filter_installed(options.peers)
    if not peers:
        raise SystemExit("no peer is installed: pip install '.[bench]'")
    # The library and the instruction set of each variant.
    variants = {name: (name, "") for name in ("gbdt", "gbdt/exact")}
    variants |= {f"gbdt/{simd}": ("gbdt", simd) for simd in options.simd}
    selected_workloads = workloads.select_workloads(options.data, options.workloads)
    columns = "library", "fit s", "predict s", "peak MB", "test loss"
    report.print_heading(f"Every run, on {options.threads} threads", "workload", *columns)
    comparisons = {}
    for workload in selected_workloads:
        split = workload.load(options.data)
        class_count = len(np.unique(split.y))
        job = Job(
            workload.task, class_count, workload.tree_count, workload.leaf_count, options.threads
        )
        comparison = comparisons[workload.name] = Comparison({}, {})
        with stage_split(split) as split_path:
            del split
            for name in [*variants, *peers]:
                if name in variants:
                    library, simd = variants[name]
                    result = comparison.variants[name] = measure_booster(
                        library, job, split_path, simd
                    )
                else:
                    result = comparison.peers[name] = measure_booster(name, job, split_path)
                report.print_row(workload.name, name, *result.get_report_values())
    _print_summary(comparisons, list(variants))
    if options.chart:
        from benches.harness.chart import draw_chart

        times = {
            workload: {
                name: result.fit_seconds
                for name, result in (comparison.variants | comparison.peers).items()
            }
            for workload, comparison in comparisons.items()
        }
        draw_chart(times, options.threads, options.chart)


def _print_summary(comparisons: dict[str, Comparison], variants: list[str]) -> None:
    report.print_heading(
        "Ratios: above 1 favors gbdt",
        "workload",
        "fastest peer",
        *(f"fit, {variant}" for variant in variants),
        "predict",
        "memory",
        "loss",
        "loss, exact search",
    )
    ratio_rows = []
    for name, comparison in comparisons.items():
        gbdt_result, peers = comparison.variants["gbdt"], comparison.peers.values()
        ratios = [
            *(comparison.compute_speedup(variant) for variant in variants),
            min(peer.predict_seconds for peer in peers) / gbdt_result.predict_seconds,
            min(peer.peak_megabytes for peer in peers) / max(gbdt_result.peak_megabytes, 1),
            comparison.reference_loss / gbdt_result.loss,
            comparison.variants["gbdt/exact"].loss / gbdt_result.loss,
        ]
        report.print_row(name, comparison.fastest_peer, *ratios)
        ratio_rows.append(ratios)
    report.print_row(
        "geometric mean", "", *map(report.compute_geometric_mean, zip(*ratio_rows, strict=True))
    )
    print("\nPredict and memory are relative to the best peer, and loss is relative to LightGBM.")
    print("The last column is the test loss of split_search='exact' over that of the default.")
