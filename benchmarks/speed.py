#!/usr/bin/env python3
"""Measures warpsim's speed on one host thread, alone or beside a build of GPGPU-Sim."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent

# Rounds of each kernel's loop, sized so that GPGPU-Sim takes about a minute at most for each.
ROUNDS = {
    "timing": {"compute": 24, "divergent": 4, "shared": 8, "dram": 3},
    "functional": {"compute": 256, "divergent": 16, "shared": 64, "dram": 64},
}


def fail(message: str, way_out: str) -> NoReturn:
    sys.exit(f"error: {message}\n  help: {way_out}")


def run_checked(
    command: Sequence[str | Path], folder: Path, environment: dict[str, str] | None = None
) -> str:
    """Runs the benchmark program and returns its output, provided that its answer was right."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("WARPSIM_")}
    done = subprocess.run(
        command,
        cwd=folder,
        env=inherited | (environment or {}),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0 or "result: correct" not in done.stdout:
        print(done.stdout[-2000:], done.stderr[-2000:], sep="\n", file=sys.stderr)
        fail(
            f"{' '.join(map(str, command))} failed with status {done.returncode}",
            "the end of its output is above",
        )
    return done.stdout


@dataclass(frozen=True)
class Measurement:
    thread_instructions: int
    seconds: float


@dataclass(frozen=True)
class Warpsim:
    binary: Path

    def measure(self, program: Sequence[str], mode: str) -> Measurement:
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "out")
            options = ["--gpu", "titan-v", "--mode", mode, "--threads", "1", "--out", str(out)]
            run_checked([self.binary, "run", *options, "--", *program], Path(scratch))
            (kernel,) = json.loads((out / "stats.json").read_text())["kernels"]
        return Measurement(kernel["thread_instructions"], kernel["host_seconds"])


@dataclass(frozen=True)
class GpgpuSim:
    runtime: Path
    configuration: Path

    @staticmethod
    def find(tree: Path) -> GpgpuSim:
        runtimes = sorted(tree.glob("lib/**/release/libcudart.so"))
        configuration = tree / "configs/tested-cfgs/SM7_TITANV"
        if not runtimes or not configuration.is_dir():
            fail(
                f"{tree} lacks lib/**/release/libcudart.so or configs/tested-cfgs/SM7_TITANV",
                "pass the top folder of a release build of GPGPU-Sim 4 that loads CUDA 12 programs",
            )
        return GpgpuSim(runtimes[-1], configuration)

    def seconds(self, program: Sequence[str], mode: str) -> float:
        """The time from launch to completion, which leaves out start-up and PTX parsing."""
        toolkit = ROOT / ".deps/cuda12"
        with tempfile.TemporaryDirectory() as scratch:
            # It reads its configuration from the current folder, and writes files there.
            shutil.copytree(self.configuration, scratch, dirs_exist_ok=True)
            environment = {
                "LD_PRELOAD": str(self.runtime),
                "CUDA_INSTALL_PATH": str(toolkit),
                "PTXAS_CUDA_INSTALL_PATH": str(toolkit),
                "PTX_SIM_MODE_FUNC": str(int(mode == "functional")),
                # As its setup_environment script sets them.
                "PTX_SIM_USE_PTX_FILE": "1.ptx",
                "PTX_SIM_KERNELFILE": "_1.ptx",
                "CUOBJDUMP_SIM_FILE": "jj",
            }
            output = run_checked(program, Path(scratch), environment)
        found = re.search(r"kernel seconds: (\S+)", output)
        if not found or "GPGPU-Sim" not in output:
            fail(f"the program did not run on {self.runtime}", "check that it is GPGPU-Sim's")
        return float(found[1])


def build(toolchain: str) -> Path:
    program = ROOT / "target/programs" / toolchain / "kernels"
    for command in (
        [str(ROOT / "scripts/setup"), toolchain],
        [
            str(ROOT / "scripts/compile"),
            toolchain,
            str(ROOT / "benchmarks/kernels.cu"),
            str(program),
        ],
    ):
        if status := subprocess.call(command):
            sys.exit(status)
    return program


def row(*cells: str) -> None:
    print(f"{cells[0]:<16}" + "".join(f"{cell:>14}" for cell in cells[1:]), flush=True)


def report(
    mode: str, program: Path, ours: Warpsim, theirs: GpgpuSim | None, scale: int, runs: int
) -> None:
    print(f"\n{mode} mode; speeds in millions of thread instructions a second")
    other_columns = ["GPGPU-Sim s", "its speed", "ratio"] if theirs else []
    row("kernel", "instructions", "warpsim s", "speed", *other_columns)
    speeds, other_speeds = [], []
    for kernel, rounds in ROUNDS[mode].items():
        command = [str(program), kernel, str(rounds * scale)]
        measurements = [ours.measure(command, mode) for _ in range(runs)]
        work = measurements[0].thread_instructions
        seconds = statistics.median(each.seconds for each in measurements)
        speeds.append(work / seconds / 1e6)
        cells = [kernel, f"{work:,}", f"{seconds:.4f}", f"{speeds[-1]:,.1f}"]
        if theirs:
            # One count for both sides, so that the ratio is that of their times for the same work.
            other = theirs.seconds(command, mode)
            other_speeds.append(work / other / 1e6)
            cells += [f"{other:.2f}", f"{other_speeds[-1]:.3f}", f"{other / seconds:,.0f}x"]
        row(*cells)
    mean = statistics.geometric_mean(speeds)
    cells = ["geometric mean", "", "", f"{mean:,.1f}"]
    if theirs:
        other_mean = statistics.geometric_mean(other_speeds)
        cells += ["", f"{other_mean:.3f}", f"{mean / other_mean:,.0f}x"]
    row(*cells)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--warpsim",
        type=Path,
        default=ROOT / "target/release/warpsim",
        help="the binary to measure",
    )
    parser.add_argument("--gpgpu-sim", type=Path, metavar="DIR", help="also measure this build")
    parser.add_argument("--mode", choices=list(ROUNDS), help="measure one mode only")
    parser.add_argument("--scale", type=positive, default=1, help="multiplies each kernel's rounds")
    parser.add_argument(
        "--runs", type=positive, default=5, help="warpsim's time is the median of this many"
    )
    arguments = parser.parse_args()

    if not arguments.warpsim.is_file():
        fail(f"{arguments.warpsim} does not exist", "run cargo build --release --workspace")
    ours = Warpsim(arguments.warpsim.resolve())
    theirs = GpgpuSim.find(arguments.gpgpu_sim.resolve()) if arguments.gpgpu_sim else None
    # GPGPU-Sim cannot load what CUDA 13 builds.
    program = build("cuda12" if theirs else "cuda13")
    for mode in [arguments.mode] if arguments.mode else ROUNDS:
        report(mode, program, ours, theirs, arguments.scale, arguments.runs)


if __name__ == "__main__":
    main()
