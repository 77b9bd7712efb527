"""Runs kernelscope's command line, and reads what it measured."""

import json
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_bytes: int


# A child's peak memory starts at its parent's, so a small process stands between the two.
LAUNCHER = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{os.waitstatus_to_exitcode(status)} {usage.ru_maxrss}", end="")"""


def execute(command: list[str]) -> Finished:
    """Runs a program to its end. Exit status 1 is a finding, which its output describes."""
    start = time.perf_counter()
    process = subprocess.run([sys.executable, "-Sc", LAUNCHER, *command], capture_output=True, text=True, check=True)
    output, _, ending = process.stdout.rpartition("\n")
    status, peak_kibibytes = map(int, ending.split())
    if status not in (0, 1) or not output:
        raise RuntimeError(f"{shlex.join(command)} failed: {process.stderr[-300:]}")
    return Finished(output, time.perf_counter() - start, peak_kibibytes * 1024)


@dataclass(frozen=True)
class Run:
    cases: list[Json]
    process: Finished

    def case(self, variant: str, **params: object) -> Json:
        """The one verified case with these parameters."""
        (case,) = [c for c in self.cases if c["variant"] == variant and params.items() <= c["params"].items()]
        if case["status"] != "ok" or not case["verified"]:
            raise RuntimeError(f"{case['name']} is {case['status']}: {case['reason']}")
        return case


@dataclass(frozen=True)
class Product:
    binary: Path
    scratch: Path

    def json(self, line: str) -> tuple[Any, Finished]:
        finished = execute([str(self.binary), *shlex.split(line), "--format", "json"])
        return json.loads(finished.output), finished

    def run(self, line: str, out: str = "result") -> Run:
        return Run(*self.json(f"run {line} --out {shlex.quote(str(self.scratch / out))}"))
