import json
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.fcs_bytes import DATA_START, fcs_bytes

from mudflow.core.channels import Role
from mudflow.core.errors import InputError
from mudflow.formats.fcs import read_fcs, read_fcs_data_sets, read_fcs_tubes

ROWS = [[1, 2], [3, 4], [5, 6]]
END = DATA_START + 23
INTEGERS = {"$DATATYPE": "I"}


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("fcs") / "tube.fcs"

    def write_and_read(content, reader=read_fcs):
        path.write_bytes(content)
        return reader(path)

    return write_and_read


def test_real_files_give_the_agreed_values(shared_data):
    files = json.loads((shared_data / "fcs/expected.json").read_text())["files"]
    with pytest.raises(InputError, match=r"bd_aria2_truncated\.fcs: it is truncated"):
        read_fcs(shared_data / "fcs/bd_aria2_truncated.fcs")
    del files["bd_aria2_truncated.fcs"]
    for name, about in files.items():
        samples = read_fcs_data_sets(shared_data / "fcs" / name)
        for sample, expected in zip(samples, about["datasets"], strict=True):
            assert sample.event_count == expected["events"], name
            assert [channel.name for channel in sample.channels] == expected["channels"], name
            assert [channel.marker for channel in sample.channels] == expected["markers"], name
            assert (sample.spillover is not None) == expected["has_spillover"], name
            agreed = np.array(expected["scale_mean"], float)
            known = ~np.isnan(agreed)
            means = sample.to_numpy().mean(axis=0, dtype=float)
            np.testing.assert_allclose(means[known], agreed[known], rtol=1e-5, err_msg=name)


def test_lmd_gives_full_resolution_with_markers_and_the_instruments_compensation(shared_data):
    path = shared_data / "fcs/bc_fc500_10bit_two_datasets.lmd"
    sample, display = read_fcs(path), read_fcs_data_sets(path)[0].to_numpy()[:, 2:4]
    assert [c.title for c in sample.channels[2:5]] == ["CD3-FITC (FL1)", "CD4-PE (FL2)", "FL3"]
    raw = sample.to_numpy()[:, 2:7]
    compensated = (raw @ np.linalg.inv(sample.spillover.coefficients))[:, :2] / 1024
    on_scale = (raw[:, :2] < 5e5).all(axis=1) & (display > 1).all(axis=1)
    assert np.quantile(abs(compensated[on_scale] / display[on_scale] - 1), 0.9) < 0.02


def test_each_well_of_a_plate_is_a_tube(shared_data):
    tubes = read_fcs_tubes(shared_data / "fcs/guava_muse_multi_dataset.fcs")
    assert [(tube.name[-4:], tube.event_count) for tube in tubes] == [
        ("_A01", 7960),
        ("_A02", 20897),
    ]


@given(
    st.lists(st.integers(1, 6), min_size=1, max_size=4),
    st.sampled_from(["big", "little"]),
    st.randoms(),
)
def test_integers_of_any_width(opened, sizes, order, rng):
    rows = [[rng.getrandbits(8 * size) for size in sizes] for _ in range(3)]
    data = b"".join(v.to_bytes(n, order) for row in rows for v, n in zip(row, sizes, strict=True))
    keywords = INTEGERS | {"$TOT": 3, "$BYTEORD": "4,3,2,1" if order == "big" else "1,2"}
    for n, size in enumerate(sizes, 1):
        keywords |= {f"$P{n}B": 8 * size, f"$P{n}R": 256**size}
    values = opened(fcs_bytes("abcd"[: len(sizes)], data, keywords)).to_numpy()
    assert values.tolist() == rows
    assert values.dtype == (np.float32 if max(sizes) <= 3 else np.float64)


@given(st.sampled_from([9, 10, 12]), st.integers(0, 20), st.integers(0, 25))
def test_packed_integers_in_any_range(opened, bits, start, stop):
    rows = np.random.default_rng(0).integers(0, 2**bits, (20, 3))
    stream = sum(int(value) << (bits * at) for at, value in enumerate(rows.flat))
    content = fcs_bytes("abc", stream.to_bytes(-(-60 * bits // 8), "little"), INTEGERS, bits=bits)
    np.testing.assert_array_equal(opened(content).read_rows(start, stop), rows[start:stop])


@pytest.mark.parametrize(
    ("kind", "dtype"), [("F", "<f4"), ("F", ">f4"), ("D", "<f8"), ("D", ">f8")]
)
def test_floats_in_either_byte_order(opened, kind, dtype):
    rows = np.random.default_rng(0).normal(size=(5000, 2)).astype(dtype)
    keywords = {"$DATATYPE": kind, "$BYTEORD": "1,2,3,4" if dtype[0] == "<" else "4,3,2,1"}
    sample = opened(fcs_bytes("ab", rows.tobytes(), keywords, bits=8 * rows.itemsize))
    np.testing.assert_array_equal(sample.to_numpy(), rows)


def test_masks_amplification_gain_and_time(opened):
    data = np.array([0x8000 + 512, 256, 100, 300], "<u2").tobytes()
    keywords = {"$P1R": 1024, "$P1E": "4,0", "$P2R": 1024, "$P2E": "4,0,0,1", "$P3G": "2,5"}
    keywords |= INTEGERS | {"$P4G": 7, "$TIMESTEP": 0.01}
    sample = opened(fcs_bytes(["a", "b", "c", "TIME"], data, keywords, bits=16))
    np.testing.assert_allclose(sample.to_numpy(), [[100, 1, 40, 3]], rtol=1e-6)
    assert sample.channels[0].top == 10_000


def test_version_3_2_mixes_types_and_declares_roles(opened):
    data = np.array([(1.5, 70_000)], "<f4,<u4").tobytes()
    keywords = {"$P1TYPE": "Side Scatter", "$P2DATATYPE": "I", "$P2TYPE": "Time", "$TIMESTEP": 0.5}
    sample = opened(fcs_bytes(["488/10", "Clock"], data, keywords, version="3.2"))
    assert sample.to_numpy().tolist() == [[1.5, 35_000]]
    assert [channel.role for channel in sample.channels] == [Role.SCATTER, Role.TIME]


def test_fixed_width_text_values(opened):
    keywords = {"$DATATYPE": "A", "$P1B": 3, "$P2B": 2, "$TOT": 2}
    assert opened(fcs_bytes("ab", b"12345  607", keywords)).to_numpy().tolist() == [
        [123, 45],
        [6, 7],
    ]


@pytest.mark.parametrize(
    ("header", "keywords"),
    [
        ((DATA_START, END + 1), {"$ENDDATA": END + 1}),
        ((DATA_START, END - 1), {"$ENDDATA": END - 1}),
        ((DATA_START - 8, END), {}),
        ((DATA_START - 4, END - 4), {}),
        (None, {"$BEGINDATA": DATA_START - 12}),
        (None, {"$ENDDATA": 10**7}),
        ((0, 0), {}),
        (None, {"$BEGINDATA": None, "$ENDDATA": None, "$TOT": None}),
    ],
)
def test_the_offsets_that_fit_are_believed(opened, header, keywords):
    content = fcs_bytes("ab", ROWS, keywords, header_data=header)
    assert opened(content).to_numpy().tolist() == ROWS


def test_offsets_that_both_fit_are_not_guessed_between(opened):
    with pytest.raises(InputError, match="disagree"):
        opened(fcs_bytes("ab", ROWS, header_data=(DATA_START - 4, END - 4)) + bytes(100))


def test_a_file_over_100_mb_is_read_a_range_at_a_time(tmp_path):
    count = 15_000_000
    keywords = {"$TOT": count, "$ENDDATA": DATA_START + 8 * count - 1}
    with (tmp_path / "big.fcs").open("wb") as file:
        file.write(fcs_bytes("ab", b"", keywords, header_data=(0, 0)))
        file.seek(DATA_START + 8 * (count - 1))
        file.write(np.float32([7, 8]).tobytes())
    tracemalloc.start()
    last = read_fcs(tmp_path / "big.fcs").read_rows(count - 1, count + 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last.tolist() == [[7, 8]]
    assert peak < 1e6


@pytest.mark.parametrize("delimiter", list("*/|\\\x0c."))
def test_any_delimiter_may_occur_in_values(opened, delimiter):
    marker = f"NK1{delimiter}1{delimiter * 2}x"
    sample = opened(fcs_bytes("ab", ROWS, {"$P1S": marker, "$P2S": "IFNγ"}, delimiter=delimiter))  # noqa: RUF001
    assert [channel.marker for channel in sample.channels] == [marker, "IFNγ"]  # noqa: RUF001


@pytest.mark.parametrize("before", [b"$P1S//", b"A//B/x/", b"$SRC/\xe9/"])
def test_odd_keywords_do_not_shift_the_others(opened, before):
    sample = opened(fcs_bytes("ab", ROWS, raw=before + b"$P2S/CD3/$CYT/x/$OP/y/"))
    assert [channel.marker for channel in sample.channels] == ["", "CD3"]


def test_supplemental_keywords(opened):
    extra = b"/$P1S/CD4/"
    keywords = {"$BEGINSTEXT": END + 1, "$ENDSTEXT": END + len(extra)}
    assert opened(fcs_bytes("ab", ROWS, keywords) + extra).channels[0].marker == "CD4"


def test_repeated_and_missing_names(opened):
    keywords = {"$P4S": "CD3", "SPILL": "2,FL1,FL1,1,0.1,0.2,1"}
    sample = opened(fcs_bytes(["FL1", "FL1", None, None], [[1, 2, 3, 4]], keywords))
    assert [channel.name for channel in sample.channels] == ["FL1", "FL1_2", "P3", "CD3"]
    assert sample.spillover.detectors == ("FL1", "FL1_2")


@pytest.mark.parametrize(
    "keywords",
    [
        {"$SPILLOVER": "2,B/1-A,R-A,1,0.125,0.02,1"},
        {"SPILL": "2, B_1-A, r-a, 1, 1.25E-1, .02, 1,"},
        {"$SPILLOVER": "2,2,3,1,0.125,0.02,1"},
        {"spillover": "2,CD3,CD4,100,12.5,2,100"},
        {"$SPILLOVER": "2,B/1-A,R-A,1,000,0,125,0,020,1,000"},
        {"SPILL": "2,B/1-A,R-A,1,0,125,0,02,1"},
        {"$COMP": "2,Comp-B/1-A,Comp-R-A,1,0.125,0.02,1"},
        {"$SPILLOVER": "3,B/1-A,Gone,R-A,1,0.3,0.125,0,1,0,0.02,0,1"},
    ],
)
def test_spillover_spellings(opened, keywords):
    markers = {"$P2S": "CD3", "$P3S": "CD4"}
    spillover = opened(
        fcs_bytes(["FSC", "B/1-A", "R-A"], [[1, 2, 3]], keywords | markers)
    ).spillover
    assert spillover.detectors == spillover.dyes == ("B/1-A", "R-A")
    assert spillover.coefficients == ((1, 0.125), (0.02, 1))


@given(
    st.lists(st.sampled_from([0, 0, 0.1, 0.5, 0.01, 0.1234, 1.25, -0.02]), min_size=9, max_size=9)
)
def test_decimal_commas_are_read_rightly_or_reported(opened, numbers):
    matrix = np.reshape(numbers, (3, 3)).astype(float)
    np.fill_diagonal(matrix, 1)
    text = ",".join(f"{number:g}" for number in matrix.flat).replace(".", ",")
    sample = opened(fcs_bytes("abc", [[1, 2, 3]], {"SPILL": f"3,a,b,c,{text}"}))
    assert sample.spillover_problem or np.array_equal(sample.spillover.coefficients, matrix)


@pytest.mark.parametrize(
    "text",
    [
        "2,a,b",
        "2,a,b,1,0,x,1",
        "2,a,z,1,0.1,0.1,1",
        "2,a,b,1,1,1,1",
        "2,1,0.1,0,1",
        "yes",
        "2,a,a,1,0,0,1",
    ],
)
def test_an_unusable_matrix_is_reported(opened, text):
    sample = opened(fcs_bytes("ab", ROWS, {"$SPILLOVER": text}))
    assert sample.spillover is None
    assert "$SPILLOVER" in sample.spillover_problem


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"$TOT": 10**15}, "truncated"),
        ({"$TOT": 1}, "do not enclose"),
        ({"$PAR": 10**9}, "limit is 5,000"),
        ({"$MODE": "U"}, "histograms"),
        ({"$BYTEORD": "3,4,1,2"}, "BYTEORD"),
        ({"$P2B": 16}, "P2B"),
    ],
)
def test_refusals(opened, keywords, message):
    with pytest.raises(InputError, match=rf"tube\.fcs.*{message}"):
        opened(fcs_bytes("ab", ROWS, keywords))


def test_a_file_cut_between_data_sets_is_refused(opened):
    with pytest.raises(InputError, match="truncated"):
        opened(fcs_bytes("ab", np.ones((200, 2)), {"$NEXTDATA": 9000}) + bytes(1000))


def test_no_events(opened):
    content = fcs_bytes("ab", b"", {"$BEGINDATA": 0, "$ENDDATA": 0}, header_data=(0, 0))
    assert opened(content).to_numpy().shape == (0, 2)


def test_threads_read_at_once_and_a_changed_file_is_noticed(opened):
    rows = np.arange(2000).reshape(-1, 2)
    sample = opened(fcs_bytes("ab", rows))
    with ThreadPoolExecutor(4) as pool:
        pieces = pool.map(lambda at: sample.read_rows(at, at + 10), range(0, 1000, 10))
    np.testing.assert_array_equal(np.concatenate(list(pieces)), rows)
    opened(fcs_bytes("ab", ROWS))
    with pytest.raises(InputError, match="changed"):
        sample.read_rows(0, 1)
    sample.path.unlink()
    with pytest.raises(InputError, match=r"tube\.fcs"):
        sample.read_rows(0, 1)


@pytest.mark.filterwarnings("error")
def test_mutated_files_give_a_sample_or_our_error(opened):
    rng = random.Random(0)
    odd = [
        "",
        "0",
        "-1",
        "1e308",
        "1e-320",
        "nan",
        "9" * 30,
        "7",
        "64",
        "A",
        "D",
        "I",
        "4,1e308",
        "*",
        "0.5",
    ]
    keys = ["$PAR", "$TOT", "$BEGINDATA", "$ENDDATA", "$NEXTDATA", "$BEGINSTEXT", "$ENDSTEXT"]
    keys += ["$DATATYPE", "$BYTEORD", "$TIMESTEP", "SPILL", "$DFC1TO2"]
    keys += [f"$P{n}{key}" for n in (1, 3) for key in ("B", "R", "E", "G", "N", "DATATYPE")]
    outcomes = set()
    tracemalloc.start()
    for _ in range(600):
        keywords = {"$DATATYPE": rng.choice("FI"), "SPILL": "2,FL1,FL2,1,0.1,0,1", "$P1E": "4,1"}
        keywords |= {rng.choice(keys): rng.choice(odd) for _ in range(rng.randrange(3))}
        content = bytearray(fcs_bytes(["FL1", "FL2", "Time"], rng.randbytes(120), keywords))
        for _ in range(rng.randrange(3)):
            content[rng.randrange(400)] = rng.choice(b"/,09 \0\xff")
        try:
            sample = opened(content[: rng.choice([None] * 9 + [rng.randrange(len(content))])])
            assert sample.to_numpy().shape == (sample.event_count, len(sample.channels))
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcomes == {"read", "refused"}
    assert peak < 20e6
