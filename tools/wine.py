"""Run this checkout on Windows Python, from Linux on x86-64. The arguments are Python's:

    python tools/wine.py -m pytest -n 0
    python tools/wine.py -m mudflow demo

It was written for Debian 12's Wine 8, and needs uv and micromamba too. All that it installs goes
into `.wine/`, or the folder that MUDFLOW_WINE names. Delete that to start again.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
HOME = Path(os.environ.get("MUDFLOW_WINE", CHECKOUT / ".wine")).resolve()
PYTHON = HOME / "python"
PACKAGES = PYTHON / "Lib" / "site-packages"
VERSION = "3.12"
LINKER = "x86_64-w64-mingw32-ld"
NEEDED = {
    "wine": "apt install wine wine64",
    LINKER: "apt install binutils-mingw-w64-x86-64",
    "micromamba": "see mamba.readthedocs.io",
    "uv": "see docs.astral.sh/uv",
}
LIBRARIES = {
    "ucrtbase": "native,builtin",  # the C runtime that comes with Python, and not Wine's copy
    "wbemprox": "",  # Wine crashes when the `platform` module queries it
    "mscoree": "",  # these would each open a dialogue, or add to the desktop's menus
    "mshtml": "",
    "winedbg.exe": "",
    "winemenubuilder.exe": "",
}
AT_STARTUP = (
    # `shutil` copies by itself where CopyFile2 is absent, and Wine 8 lacks it.
    "import _winapi; vars(_winapi).pop('CopyFile2', None)",
    # Windows' clock ticks 64 times a second, and Wine's is far finer. Dask would wait for ever
    # to read the same time twice.
    "import functools, time; time.time = functools.partial(lambda f: f()*64//1/64, time.time)",
)


def from_wine(path):
    return "Z:" + str(path).replace("/", "\\")


def environment():
    return os.environ | {
        "LC_ALL": "C.UTF-8",
        "NUMBA_CACHE_DIR": from_wine(HOME / "kernels"),
        "PYTHONDONTWRITEBYTECODE": "",  # the tests start many processes, and Wine reads slowly
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join(map("=".join, LIBRARIES.items())),
        "WINEPATH": from_wine(PYTHON / "Library" / "bin"),
        "WINEPREFIX": str(HOME / "prefix"),
    }


def run(*command, **options):
    words = list(map(str, command))
    options = {"stdin": subprocess.DEVNULL, "stdout": sys.stderr, **options}
    return subprocess.run(words, check=True, cwd=CHECKOUT, env=environment(), **options).stdout


def install_python():
    shutil.rmtree(PYTHON, ignore_errors=True)
    source = "--platform=win-64", "--override-channels", "--channel=conda-forge"
    folders = f"--root-prefix={HOME / 'conda'}", f"--prefix={PYTHON}"
    run("micromamba", "create", "--yes", "--quiet", *source, *folders, f"python={VERSION}")
    # micromamba lays pip out as for Linux, in a folder that only its case tells from `Lib`.
    shutil.rmtree(PYTHON / "lib", ignore_errors=True)
    run("wine", "winecfg", "-v", "win10")
    # Rust's standard library draws random bytes from a function that Wine 8 has only by its
    # older name. A library that forwards to that one is enough.
    (forwarder := HOME / "forward.def").write_text(
        "EXPORTS\nProcessPrng=advapi32.SystemFunction036\n"
    )
    run(LINKER, "--dll", "--entry=0", "-o", PYTHON / "bcryptprimitives.dll", forwarder)


def install_packages():
    """The locked versions. The checkout itself is imported from where it is."""
    locked = run("uv", "export", "--frozen", "--quiet", stdout=subprocess.PIPE)
    wanted = HOME / "requirements.txt"
    if not wanted.exists():
        install_python()
    wanted.write_bytes(locked)
    target = "--python-platform=windows", f"--python-version={VERSION}", f"--target={PACKAGES}"
    run("uv", "pip", "install", "--quiet", "--no-compile-bytecode", *target, "-r", wanted)
    (PACKAGES / "mudflow.pth").write_text("\n".join([from_wine(CHECKOUT / "src"), *AT_STARTUP]))


def main():
    if missing := [f"{tool} ({how})" for tool, how in NEEDED.items() if not shutil.which(tool)]:
        sys.exit(f"Install {', '.join(missing)}.")
    HOME.mkdir(parents=True, exist_ok=True)
    install_packages()
    # Wine's services outlive the first program, and would keep its pipe open.
    run("wine", "cmd", "/c", "exit", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    # Python cannot start under Wine 8 with a Linux file as its output, so that is always a pipe.
    command = ["wine", PYTHON / "python.exe", *sys.argv[1:]]
    with subprocess.Popen(
        command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as python:
        while piece := python.stdout.read1():
            sys.stdout.buffer.write(piece)
            sys.stdout.flush()
    sys.exit(python.returncode)


if __name__ == "__main__":
    main()
