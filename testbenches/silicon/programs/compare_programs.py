"""Runs the programs of this folder in the model, and compares each case with an H100's figure."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TOLERANCE = 0.15
MIB = 2**20
NVCC = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"

Statistics = dict[str, Any]


@dataclass
class Program:
    unit: str
    figure: Callable[[str, Statistics], float]
    """From what a case prints, and its statistics."""
    scale: Callable[[str, float], float] = lambda _case, recorded: recorded
    """What an error is a share of."""
    options: tuple[str, ...] = ()


PROGRAMS = {
    "device-launches": Program(
        "us", lambda printed, _: float(printed.split()[1]), options=("-rdc=true",)
    ),
    "power": Program("W", lambda _, stats: watts_of(stats)),
    "residency": Program(
        "MiB",
        lambda _, stats: stats["launches"][-1]["counters"]["dram.read_bytes"] / MIB,
        scale=lambda case, _: float(case.split("-")[2]),
    ),
}


def watts_of(stats: Statistics) -> float:
    """While the SMs are active, as the card's launches are too long for the rest to count."""
    launch, settings = stats["launches"][-1], stats["settings"]
    nanojoules = sum(nj for unit, nj in launch["estimated_energy_nj"].items() if unit != "static")
    active_ns = 1000 * launch["active_cycles"] / settings["clock.sm_mhz"]
    return float(settings["energy.static_watts"] + nanojoules / active_ns)


def recorded_cases() -> dict[str, list[str]]:
    """By PROGRAM/CASE: the figure, and then any settings in which the card differed from h100."""
    return {
        f"{name}/{case}": rest
        for name in PROGRAMS
        for case, *rest in map(str.split, (HERE / f"{name}.txt").read_text().splitlines())
    }


def simulate(warpline: Path, name: str, case: str, settings: list[str], scratch: Path) -> float:
    program, binary, stats = PROGRAMS[name], scratch / name, scratch / "stats.json"
    if not binary.exists():
        build = [NVCC, "-O3", "-arch=sm_90", "-cudart=shared", *program.options]
        subprocess.run([*build, HERE / f"{name}.cu", "-o", binary], check=True)
    options = [f"--stats={stats}", *(f"--set={setting}" for setting in settings)]
    result = subprocess.run(
        [warpline, "exec", *options, "--", binary, case], capture_output=True, text=True
    )
    if result.returncode != 0:
        sys.exit(f"{name}/{case} failed:\n{result.stderr}")
    return program.figure(result.stdout, json.loads(stats.read_text()))


def main() -> int:
    cases = recorded_cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="PROGRAM or PROGRAM/CASE")
    parser.add_argument("--program", type=Path, default=HERE.parents[2] / "build/bin/warpline")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in cases and name not in PROGRAMS]:
        parser.error(f"nothing is named {unknown[0]}; there are {', '.join(cases)}")
    if not args.program.is_file():
        parser.error(f"{args.program} is missing: run ./build.sh first")
    if not Path(NVCC).is_file():
        parser.error("the programs need nvcc, and there is none on PATH")

    print(f"{'Case':<44}{'Model':>8}{'H100':>8}{'':4}{'Error':>8}")
    errors = []
    with tempfile.TemporaryDirectory() as scratch:
        for path, (figure, *settings) in cases.items():
            name, case = path.split("/")
            if args.names and not {name, path} & set(args.names):
                continue
            program, recorded = PROGRAMS[name], float(figure)
            ours = simulate(args.program, name, case, settings, Path(scratch))
            errors.append((ours - recorded) / program.scale(case, recorded))
            row = f"{path:<44}{ours:>8.1f}{recorded:>8.1f} {program.unit:<3}{errors[-1]:>+8.0%}"
            print(row, flush=True)
    within = sum(abs(error) <= TOLERANCE for error in errors)
    print(f"{within} of {len(errors)} cases are within {TOLERANCE:.0%}.")
    return 0 if within == len(errors) else 1


if __name__ == "__main__":
    sys.exit(main())
