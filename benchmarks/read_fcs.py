"""Reading a 1M x 30 FCS file into an array of scale values, beside FlowIO.

python benchmarks/read_fcs.py [--events N]
"""

import argparse
import tempfile
from pathlib import Path

import flowio
import numpy as np
from common import best_seconds, show_ratio

from mudflow.formats.fcs import read_fcs

CHANNELS = ["Time", "FSC-A", "SSC-A", *(f"FL{number}-A" for number in range(1, 28))]


def write_files(folder, events):
    """Simulated events in both byte orders: BD's instruments write big-endian files."""
    values = np.random.default_rng(0).lognormal(6, 2, (events, len(CHANNELS))).astype("<f4")
    little, big = folder / "little-endian.fcs", folder / "big-endian.fcs"
    with little.open("wb") as file:
        flowio.create_fcs(file, values.ravel(), CHANNELS, metadata_dict={"timestep": "0.01"})
    head, _, tail = little.read_bytes().partition(values.tobytes())
    big.write_bytes(head.replace(b"1,2,3,4", b"4,3,2,1") + values.byteswap().tobytes() + tail)
    return little, big


def compare(path):
    def ours():
        return read_fcs(path).to_numpy()

    def theirs():
        return flowio.FlowData(str(path)).as_array()

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-6)
    show_ratio(f"read {path.name}", best_seconds(ours), "FlowIO", best_seconds(theirs), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        for path in write_files(Path(folder), parser.parse_args().events):
            compare(path)


if __name__ == "__main__":
    main()
