#!/usr/bin/env python3
"""How often Compare cries wolf, and how often it catches a slowdown that is really there.

Every run is a process of its own. This needs no peer, so it also runs on a software adapter.
"""

import argparse
import itertools
import shlex
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from product import Json, Product

PLANTED_PERCENTS = (2, 5, 10)
UNCHANGED_RUNS, PLANTED_RUNS, SUITE_RUNS = 4, 2, 3

SHADER = """
@group(0) @binding(0) var<storage, read> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var sum = values[id.x];
    for (var step = 0u; step < STEPS * (100 + EXTRA_PERCENT) / 100; step++) {
{% if bound == "memory" %}
        sum += values[(id.x + step * threads) % arrayLength(&values)];
{% else %}
        sum = sin(sum) * 1.5 + 0.1;
{% endif %}
    }
    sums[id.x] = sum;
}
"""
SPEC = """
shader = "planted.wgsl"
threads = "threads"
[parameters]
bound = ["memory", "arithmetic"]
STEPS = [100, 200, 400]
THREADS = [64, 256]
threads = THREAD_COUNT
[bindings.values]
shape = "4 * threads"
fill = "random"
[bindings.sums]
shape = "threads"
# More steps give other sums, and `changed` would stand in for the verdict on the time.
check = false
"""


@dataclass(frozen=True)
class Rate:
    hits: int
    trials: int

    @property
    def share(self) -> float:
        return self.hits / self.trials

    def __str__(self) -> str:
        return f"{self.share:.1%} ({self.hits} of {self.trials})"


@dataclass(frozen=True)
class Rates:
    false_alarms: dict[str, Rate]
    caught: dict[str, tuple[int, Rate]]
    suite_seconds: float


def timed_rows(product: Product, pairs: list[tuple[str, str]], options: str = "") -> list[Json]:
    def rows(names: tuple[str, str]) -> list[Json]:
        files = shlex.join(str(product.scratch / name) for name in names)
        return [row for row in product.json(f"compare {files} {options}")[0]["rows"] if row["ratio"] is not None]

    return [row for names in pairs for row in rows(names)]


def called(rows: list[Json], *verdicts: str) -> Rate:
    return Rate(sum(row["verdict"] in verdicts for row in rows), len(rows))


def measure(product: Product, software: bool = False) -> Rates:
    spec = product.scratch / "planted.toml"
    spec.write_text(SPEC.replace("THREAD_COUNT", str(1 << (13 if software else 20))))

    def run_planted(percent: int, index: int) -> str:
        spec.with_suffix(".wgsl").write_text(SHADER.replace("EXTRA_PERCENT", str(percent)))
        product.run(f"custom --spec {shlex.quote(str(spec))}", name := f"planted-{percent}-{index}")
        return name

    unchanged = [run_planted(0, index) for index in range(UNCHANGED_RUNS)]
    caught = {}
    for percent in PLANTED_PERCENTS:
        slowed = [run_planted(percent, index) for index in range(PLANTED_RUNS)]
        # The default threshold of 3% would hide the smallest by design.
        options = "--threshold 1" if percent < 3 else ""
        rows = timed_rows(product, list(itertools.product(unchanged, slowed)), options)
        actual = statistics.median(row["ratio"] for row in rows) - 1
        label = f"caught: {percent}% more work, which took {actual:.1%} longer" + (f" (`{options}`)" if options else "")
        caught[label] = (percent, called(rows, "slower"))

    suites = {f"suite-{index}": product.run("all --quick", f"suite-{index}") for index in range(SUITE_RUNS)}
    false_alarms = {
        f"false alarms, {what}": called(timed_rows(product, list(itertools.combinations(names, 2))), "slower", "faster")
        for what, names in [("planted kernel unchanged", unchanged), ("quick suite", list(suites))]
    }
    return Rates(false_alarms, caught, statistics.median(run.process.seconds for run in suites.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the kernelscope program")
    parser.add_argument("--software", action="store_true", help="sizes for a software adapter")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rates = measure(Product(arguments.binary, Path(scratch)), arguments.software)
    print(f"the quick suite: {rates.suite_seconds:.1f} s")
    for label, rate in (rates.false_alarms | {label: rate for label, (_, rate) in rates.caught.items()}).items():
        print(f"{label}: {rate}")


if __name__ == "__main__":
    main()
