#!/usr/bin/env python3
"""Times the hazard check: beside Oclgrind on a twin kernel, and as a share of a sweep."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from product import Product

RUNS = 5


def cpu_seconds(command: list[str], folder: Path) -> float:
    """The wall time on one core, since a count of CPU time would miss a child that is not waited for."""
    core, start = {min(os.sched_getaffinity(0))}, time.perf_counter()
    subprocess.run(
        command, cwd=folder, check=True, capture_output=True, preexec_fn=lambda: os.sched_setaffinity(0, core)
    )
    return time.perf_counter() - start


def beside_oclgrind(binary: Path, spec: Path, twin: Path) -> None:
    ours = [str(binary), "shader", "check", spec.name, "--check-budget", "all"]
    peer = ["oclgrind-kernel", "--data-races", twin.name]
    pairs = [(cpu_seconds(ours, spec.parent), cpu_seconds(peer, twin.parent)) for _ in range(RUNS)]
    own, other = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"{spec.name}: {own:.3f} s on one core, and Oclgrind {other:.2f} s: {other / own:.0f}x")


def in_a_sweep(product: Product, spec: Path, flags: str) -> None:
    def seconds(more: str) -> float:
        return product.run(f"custom --spec {spec} {flags} {more}").process.seconds

    pairs = [(seconds(""), seconds("--no-check")) for _ in range(3)]
    checked, unchecked = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"{spec.name} {flags}: {checked:.2f} s, and {unchecked:.2f} s with no check: {checked / unchecked - 1:+.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--twins", nargs=2, type=Path, metavar=("SPEC", "OCLGRIND_SIM"))
    parser.add_argument("--sweep", nargs="+", type=Path, default=[], metavar="SPEC")
    parser.add_argument("--flags", default="", help="for each sweep, such as --flags=--quick")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    if arguments.twins:
        beside_oclgrind(binary, *arguments.twins)
    with tempfile.TemporaryDirectory() as scratch:
        for spec in arguments.sweep:
            in_a_sweep(Product(binary, Path(scratch)), spec, arguments.flags)


if __name__ == "__main__":
    main()
