"""Runs kernelscope's command line, and reads what it measured."""

import json
import os
import shlex
import subprocess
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


def execute(command: list[str]) -> Finished:
    """Runs a program to its end. Exit status 1 is a finding, which its output describes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise RuntimeError(f"this failed: {shlex.join(command)}")
    return Finished(output, time.perf_counter() - start, usage.ru_maxrss * 1024)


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
