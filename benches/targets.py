#!/usr/bin/env python3
"""Times kernelscope and its peers on one card, and prints each speed target as a Markdown row.

Needs an NVIDIA GPU, and Python with torch, cupy, scipy, scikit-learn and faiss-cpu.
"""

import argparse
import gzip
import json
import shlex
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import peers
import verdicts
from product import Json, Product, Run, execute

ROOT = Path(__file__).resolve().parent.parent
# No input, tuned for or not, should run at less than half its peer's speed.
UNTUNED = (0.5, None)
Target = tuple[float, float | None]
Rows = Iterator[list[str]]
PEER_HEADINGS = ["work", "ours", "peer", "speed-up", "floor, goal", "standing", "memory, ours / peer"]


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def memory(size: float | None) -> str:
    return "–" if size is None else f"{size / 2**20:,.0f} MiB"


def standing(meets_floor: bool, meets_goal: bool) -> str:
    return "goal" if meets_goal else "floor" if meets_floor else "**below**"


def judged(ratio: float, target: Target) -> list[str]:
    floor, goal = target
    limits = f"{floor:g}×" + (f", {goal:g}×" if goal else "")
    return [f"{ratio:.2f}×", limits, standing(ratio >= floor, goal is not None and ratio >= goal)]


def against(work: str, case: Json, peer: peers.Timed, target: Target) -> list[str]:
    peers.release_memory()
    memories = f"{memory(case['metrics'].get('gpu_memory'))} / {memory(peer.peak_bytes)}"
    times = [duration(case["seconds"]), duration(peer.seconds)]
    return [work, *times, *judged(peer.seconds / case["seconds"], target), memories]


def at_most(work: str, value: float, floor: float, goal: float, text: Callable[[float], str] = duration) -> list[str]:
    return [work, text(value), "–", "–", f"{text(floor)}, {text(goal)}", standing(value <= floor, value <= goal), "–"]


@dataclass
class Bench:
    product: Product
    programs: Path
    corpus: Path | None
    slowest: tuple[float, int, str] = (0, 0, "")

    def run(self, line: str) -> Run:
        run = self.product.run(f"{line} --rounds 2")
        print(f"{duration(run.process.seconds):>8}  {line}", file=sys.stderr)
        self.slowest = max(self.slowest, (run.process.seconds, run.process.peak_bytes, line))
        return run

    def knn(self) -> Rows:
        """Exact kNN, against torch's matrix product and top-k"""
        for d, sizes in [(64, [4096, 16384, 65536]), (384, [30522, 65536]), (128, [262144])]:
            run = self.run(f"knn --variant gpu --d {d} --batch-sizes {','.join(map(str, sizes))}")
            for n in sizes:
                case = run.case("gpu", n=n)
                if n == 4096:
                    yield at_most("4096 × 64, host to host", case["metrics"]["host_seconds"], 2.7e-3, 0.7e-3)
                else:
                    yield against(f"{n} × {d}", case, peers.knn(n, d, 15), (2, 6))
        n = 20011
        untuned = [(d, 15, "uniform") for d in (3, 50, 100, 768, 1536)]
        untuned += [(100, 1, "uniform"), (100, 100, "uniform"), (100, 15, "clustered"), (100, 15, "duplicates")]
        for d, k, data in untuned:
            case = self.run(f"knn --variant gpu --batch-sizes {n} --d {d} --k {k} --data {data}").case("gpu")
            yield against(f"{n} × {d}, k = {k}, {data}", case, peers.knn(n, d, k), UNTUNED)

    def knn_cpu(self) -> Rows:
        """Exact kNN on the CPU, against faiss's IndexFlatIP on the same cores"""
        for n, d in [(16384, 64), (30522, 384)]:
            case = self.run(f"knn --variant cpu --batch-sizes {n} --d {d}").case("cpu")
            peer = execute([sys.executable, str(ROOT / "benches" / "faiss_peer.py"), str(n), str(d), "15"])
            yield against(f"{n} × {d}", case, peers.Timed(float(peer.output)), (1, 2))

    def primitives(self) -> Rows:
        """Vectors against torch, and matmul against cuBLAS"""
        n = 1 << 26
        run = self.run(f"primitives --op saxpy,sum,scan --n {n} --variant gpu")
        for op in ("saxpy", "sum", "scan"):
            single = [c for c in run.cases if c["params"].get("batch", 1) == 1]
            yield against(f"{op}, 2²⁶", Run(single, run.process).case("gpu", op=op), peers.vector(op, n), (0.9, 1))
        run = self.run("primitives --matmul 4096,8192 --variant gpu,gpu-f16,gpu-f16x3")
        for n in (4096, 8192):
            peer = peers.matmul(n, n, n)
            yield against(f"f32, {n}", run.case("gpu", n=n), peer, (0.8, 2))
            yield against(f"f32 from three f16 products, {n}", run.case("gpu-f16x3", n=n), peer, (0.8, 2))
        yield against("f16, 4096", run.case("gpu-f16", n=4096), peers.matmul(4096, 4096, 4096, half=True), (0.2, 0.55))
        shapes = [
            (100, 100, 100),
            (333, 333, 333),
            (1531, 999, 2047),
            (24, 5000, 3000),
            (6000, 40, 2500),
            (3000, 3000, 50),
        ]
        run = self.run(f"primitives --variant gpu --matmul {','.join('x'.join(map(str, s)) for s in shapes)}")
        for m, n, k in shapes:
            yield against(f"f32, {m} × {n} × {k}", run.case("gpu", m=m, n=n, k=k), peers.matmul(m, n, k), UNTUNED)

    def fft(self) -> Rows:
        """Forward complex FFT of 2²⁵ points in all, against cuFFT"""
        targets: dict[int, Target] = dict.fromkeys((64, 256, 1024, 4096), (0.7, 1))
        targets |= {65536: (0.5, 1), 1 << 20: (0.5, 1), 1000: (0.5, 1), 1009: (0.5, 2)}
        targets |= dict.fromkeys((6, 360, 4099, 44100), UNTUNED)
        lengths = ",".join(map(str, targets))
        cases = self.run(f"fft --variant gpu --direction forward --n {lengths} --points {1 << 25}")
        single = self.run("fft --variant gpu --direction forward --n 360,4099,65536 --batch 1")
        errors = []
        for run, n, target in [(cases, n, t) for n, t in targets.items()] + [
            (single, n, UNTUNED) for n in (360, 4099, 65536)
        ]:
            case = run.case("gpu", n=n)
            peer, peer_error = peers.fft(n, case["params"]["batch"])
            errors.append((case["metrics"]["relative_error"], peer_error))
            yield against(f"n = {n}" + (", one row" if run is single else ""), case, peer, target)
        ours, theirs = (f"{min(side):.1e} to {max(side):.1e}" for side in zip(*errors, strict=True))
        met = standing(all(error <= 5e-7 for error, _ in errors), all(error < peer for error, peer in errors))
        yield ["relative L2 error", ours, theirs, "–", "5e-07, below the peer", met, "–"]

    def resize(self) -> Rows:
        """Resize with the selector's geometry, against torch in its faster layout"""
        tuned = [((1, 2048, 2048, 3), (4096, 4096)), ((4, 512, 512, 16), (1024, 1024))]
        tuned += [((1, 2048, 2048, 3), (1024, 1024)), ((8, 2048, 1024, 2), (512, 512))]
        untuned = [
            ((3, 1201, 1777, 1), (2003, 1303)),
            ((1, 1080, 1920, 3), (1499, 2731)),
            ((2, 1500, 1100, 5), (641, 877)),
        ]
        shapes, sizes = (",".join("x".join(map(str, p)) for p in part) for part in zip(*tuned, *untuned, strict=True))
        ratios = []
        for mode in ("nearest", "bilinear", "bicubic"):
            run = self.run(
                f"tiles --variant gpu --strategy maximize_throughput --mode {mode} --shape {shapes} --size {sizes}"
            )
            for (shape, size), listed in zip(tuned + untuned, run.cases, strict=True):
                case, peer = run.case("gpu", **listed["params"]), peers.resize(shape, size, mode)
                is_tuned = (shape, size) in tuned
                ratios += [peer.seconds / case["seconds"]] * is_tuned
                work = f"{mode}, {'×'.join(map(str, shape))} to {size[0]}×{size[1]}"
                yield against(work, case, peer, (1, None) if is_tuned else UNTUNED)
        yield [
            "geometric mean of the four standard shapes",
            "–",
            "–",
            *judged(statistics.geometric_mean(ratios), (2, 4)),
            "–",
        ]

    def join(self) -> Rows:
        """Similarity join from rows in memory to exact pairs, against difflib-fast on the same cores"""
        long_rows = self.product.scratch / "long-rows.bin"
        long_rows.write_bytes(zipf_corpus(rows=20_000, length=120))
        jobs: list[tuple[Path, float, Target]] = [(long_rows, 0.8, UNTUNED), (long_rows, 0.4, UNTUNED)]
        if self.corpus:
            jobs = [(self.corpus, 0.8, (10, 40)), (self.corpus, 0.3, UNTUNED), *jobs]
        for path, threshold, target in jobs:
            run = self.run(
                f"simjoin --step join --variant cpu,gpu --input {shlex.quote(str(path))} --threshold {threshold}"
            )
            finished = execute([str(self.programs / "difflib_peer"), str(path), str(threshold), "1"])
            found = json.loads(finished.output)
            peer = peers.Timed(found["seconds"], finished.peak_bytes)
            if target is not UNTUNED:
                content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
                sparse = peers.sparse_join(content, threshold)
                yield [
                    "(cuSPARSE's product; the faster peer counts)",
                    "–",
                    duration(sparse.seconds),
                    "–",
                    "–",
                    "–",
                    "–",
                ]
                peer = min(peer, sparse, key=lambda timed: timed.seconds)
            for variant in ("cpu", "gpu"):
                case = run.case(variant)
                if case["metrics"]["pairs"] != found["pairs"]:
                    raise RuntimeError(f"{case['name']} and its peer found different numbers of pairs")
                row = against(f"{path.name.split('.')[0]}, t = {threshold}, {variant}", case, peer, target)
                yield [*row[:-1], f"{memory(run.process.peak_bytes)} / {memory(finished.peak_bytes)} of host"]

    def app(self) -> Rows:
        """The app itself"""
        found = json.loads(execute([str(self.programs / "app_speed")]).output)
        yield at_most("frame interval during a run, 99th percentile", found["frame_interval"], 0.05, 0.033)
        yield at_most("Cancel takes effect, slowest of six", found["cancel"], 0.25, 0.1)
        yield at_most("from saving a shader to its verdict, one case", found["save_to_verdict"], 0.5, 0.15)
        yield at_most("open 100,000 cases, to the first full frame", found["open"], 2, 0.5)
        yield at_most("open and compare two such results", found["compare"], 3, 1)
        yield at_most("CPU time a frame with one open", found["frame_cpu"], 8e-3, 3e-3)
        yield at_most("repaints when idle", found["idle_repaints"], 0, 0, str)

    def verdicts(self) -> Rows:
        """Verdicts between separate runs"""
        rates = verdicts.measure(self.product)
        yield at_most("the quick suite, whole", rates.suite_seconds, 30, 30)
        for label, rate in rates.false_alarms.items():
            yield [label, str(rate), "–", "–", "2%, 0.1%", standing(rate.share <= 0.02, rate.share <= 0.001), "–"]
        for label, (percent, rate) in rates.caught.items():
            floor = 0.9 if percent >= 5 else 0
            met = standing(rate.share >= floor, rate.share >= 0.99)
            yield [label, str(rate), "–", "–", f"{floor:.0%}, 99%", met, "–"]


def zipf_corpus(rows: int, length: int) -> bytes:
    """A binary corpus of long TF-IDF rows, in which every tenth nearly repeats the one before."""
    random = np.random.default_rng(0)
    words = np.floor(200_000 ** random.random((rows, length))).astype("<u4")
    words[9::10, : length * 9 // 10] = words[8::10, : length * 9 // 10]
    entries = np.stack([words, np.log1p(words).astype("<f4").view("<u4")], axis=2).reshape(rows, -1)
    counted = np.hstack([np.full((rows, 1), length, "<u4"), entries])
    return bytes(b"1NIOJMIS" + struct.pack("<II", rows, 0) + counted.tobytes())


def main() -> None:
    sections = ["knn", "knn_cpu", "primitives", "fft", "resize", "join", "app", "verdicts"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=sections, help=", ".join(sections))
    parser.add_argument("--corpus", type=Path, help="the join's target corpus")
    parser.add_argument("--built", type=Path, help="a release folder built elsewhere; skips cargo")
    parser.add_argument("--keep", type=Path, help="a folder for the result files")
    arguments = parser.parse_args()
    if arguments.built is None:
        subprocess.run(["cargo", "build", "--release", "--bins", "--examples"], cwd=ROOT, check=True)
    built = arguments.built or ROOT / "target" / "release"

    print(peers.machine())
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sections:
            bench = Bench(
                Product(built / "kernelscope", arguments.keep or Path(scratch)), built / "examples", arguments.corpus
            )
            section = getattr(bench, name)
            print(f"\n### {section.__doc__}\n\n| {' | '.join(PEER_HEADINGS)} |\n|---|--:|--:|--:|--:|---|--:|")
            try:
                for row in section():
                    print(f"| {' | '.join(row)} |", flush=True)
            except (RuntimeError, ImportError, KeyError, ValueError) as error:
                print(f"\nThis section stopped: {error!r}")
            seconds, peak, line = bench.slowest
            if line:
                print(f"\nIts slowest whole command took {duration(seconds)} and {memory(peak)} of host memory.")


if __name__ == "__main__":
    main()
