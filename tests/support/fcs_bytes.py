"""Small FCS files put together byte by byte, so that a test can get any part wrong."""

import numpy as np

DATA_START = 4096


def fcs_bytes(
    names, data, keywords=None, *, version="3.1", delimiter="/", header_data=None, bits=32, raw=b""
):
    """`data` is rows of floats, or the DATA segment. A keyword given as None is left out."""
    if not isinstance(data, bytes):
        data = np.asarray(data, "<f4").tobytes()
    span = (DATA_START, DATA_START + len(data) - 1)
    words = {
        "$BYTEORD": "1,2,3,4",
        "$DATATYPE": "F",
        "$MODE": "L",
        "$PAR": len(names),
        "$TOT": len(data) * 8 // (bits * len(names)),
        "$BEGINDATA": span[0],
        "$ENDDATA": span[1],
    }
    for n, name in enumerate(names, 1):
        words |= {f"$P{n}N": name, f"$P{n}B": bits, f"$P{n}R": 2**bits, f"$P{n}E": "0,0"}
    words |= keywords or {}
    text = delimiter + "".join(
        str(word).replace(delimiter, delimiter * 2) + delimiter
        for pair in words.items()
        if pair[1] is not None
        for word in pair
    )
    encoded = text.encode() + raw
    offsets = (58, 57 + len(encoded), *(header_data or span), 0, 0)
    header = f"FCS{version}    " + "".join(f"{offset:8d}" for offset in offsets)
    return (header.encode() + encoded).ljust(DATA_START) + data
