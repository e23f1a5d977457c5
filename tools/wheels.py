"""Check that every system can install mudflow without a compiler. It needs uv, and runs nothing."""

import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1] / "pyproject.toml"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
SYSTEMS = {
    "x86_64-pc-windows-msvc": PYTHONS,
    "aarch64-apple-darwin": PYTHONS,
    "x86_64-apple-darwin": PYTHONS[:3],  # its last Numba has no wheel for 3.14
    "x86_64-manylinux_2_28": PYTHONS,
    "aarch64-manylinux_2_28": PYTHONS,
}


def resolved(system, python, *options):
    command = ["uv", "pip", "compile", PROJECT, "--quiet", "--no-header", "--no-annotate"]
    extras = "--extra=app", "--extra=anndata", "--extra=dask"
    target = f"--python-platform={system}", f"--python-version={python}"
    return subprocess.run([*command, *extras, *target, *options], stdout=subprocess.PIPE).stdout


def main():
    failed = False
    for system, pythons in SYSTEMS.items():
        for python in pythons:
            # An installer takes the newest release even where only an older one has a wheel.
            wheels = resolved(system, python, "--only-binary=:all:")
            good = wheels and wheels == resolved(system, python)
            print(f"{system}, Python {python}: {'wheels' if good else 'NEEDS A COMPILER'}")
            failed |= not good
    sys.exit(failed)


if __name__ == "__main__":
    main()
