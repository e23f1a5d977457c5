import random
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from support.fcs_bytes import fcs_bytes
from support.platforms import link

from mudflow.core.errors import InputError
from mudflow.formats.read import find_files, read, read_all, read_labelled

VALUES = [[1200.5, -3.25], [7, 0.125]]
LABELS = ["NA", "01", "a/b", "None", "1.0", "=1+1", 'a,"b"', " x", "null"]


def written(folder, text, name="events.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def spelt(labels):
    return [labels.names[code] if code >= 0 else None for code in labels.codes]


@pytest.mark.parametrize(
    "text",
    [
        "CD3,CD4\n1200.5,-3.25\n7,0.125",
        "\ufeffsep=;\r\nCD3;CD4\r\n1.200,5;-3,25\r\n7;0,125\r\n;\r\n",
        'CD3,CD4\r"1,200.50",-3.25\r7,1.25e-1\r',
        "Export of tube 1,\nEvents,2\n\nCD3,CD4\n\n1200.5,-3.25\n,\n  \n7,0.125\n",
        '"","CD3","CD4","note"\n"1",1200.5,-3.25,"a\nb"\n"2",7,0.125,x\n',
        '"CD3"\t"CD4"\n"1"\t1200,5\t-3,25\n"2"\t7\t0,125\n',
        "CD3 , CD4 \n1200.5 , -3.25,\n7 , 0.125,\n",
    ],
)
def test_ways_of_saving_a_table(tmp_path, text):
    sample = read(written(tmp_path, text, "Tube 1.CSV"))
    stained = [channel.stained for channel in sample.channels]
    assert sample.name == "Tube 1"
    assert [channel.name for channel in sample.channels if channel.stained] == ["CD3", "CD4"]
    assert sample.to_numpy()[:, stained].tolist() == VALUES


def test_empty_cells_are_nan_and_precision_is_kept(tmp_path):
    values = read(written(tmp_path, "a,b\n,0.1\nNA,16777217\n2,\n")).to_numpy()
    np.testing.assert_array_equal(values, [[np.nan, 0.1], [np.nan, 16777217], [2, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\na,b\n1,2\n\n3,4\n5,x7\n", r"line 6: the column 'b'.*'x7'"),
        ("a,b\n" + "1,2\n" * 1500 + "3,#REF!\n", "line 1502"),
        ("a,b,c\n1,2,3\n4,5,6\n7", "line 4: found 1 cells"),
        ("a\tb\n1,234\t5\n", "1,234 could be"),
        ("a;b\n1,5;2,5\n3.5;4,5\n", "line 3"),
        ("1,2\n3,4\n", "no header"),
        ("a,b\nx,y\n", "no column of numbers"),
        ("", "empty"),
    ],
)
def test_bad_tables_say_where(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"events\.csv.*{message}"):
        read(written(tmp_path, text))


@pytest.mark.parametrize("kind", ["csv", "tsv", "parquet", "h5ad", "frame", "category"])
def test_labels_come_back_as_written(tmp_path, kind):
    frame = pd.DataFrame({"CD3": np.linspace(0, 1, 10), "Gate": [*LABELS, None]})
    source = tmp_path / f"events.{kind}"
    if kind in ("csv", "tsv"):
        frame.to_csv(source, sep="," if kind == "csv" else "\t", index=False)
    elif kind == "parquet":
        frame.to_parquet(source, row_group_size=3)
    elif kind == "h5ad":
        obs = frame[["Gate"]].astype("category").rename(index=str)
        anndata.AnnData(frame[["CD3"]].rename(index=str), obs=obs).write_h5ad(source)
    else:
        source = frame if kind == "frame" else frame.astype({"Gate": "category"})
    sample, labels = read_labelled(source, "gate")
    assert spelt(labels) == [*LABELS, None]
    assert [channel.name for channel in sample.channels] == ["CD3"]
    np.testing.assert_array_equal(sample.to_numpy()[:, 0], frame["CD3"])


def test_an_fcs_channel_as_labels(tmp_path):
    (tmp_path / "a.FCS").write_bytes(fcs_bytes(["label", "CD3"], [[3, 1], [np.nan, 2], [0.1, 3]]))
    sample, labels = read_labelled(tmp_path / "a.FCS", "label")
    assert spelt(labels) == ["3", None, "0.1"]
    assert sample.to_numpy().tolist() == [[1], [2], [3]]
    with pytest.raises(InputError, match=r"no column called 'gate'.*label, CD3"):
        read_labelled(tmp_path / "a.FCS", "gate")


def test_row_numbers_are_no_features_whatever_their_name():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "V1": np.arange(500),
            "kept": np.sort(rng.choice(10**6, 500, replace=False)),
            "shuffled": rng.permutation(500),
            "Time": rng.random(500),
            "CD3": np.sort(rng.integers(0, 1024, 500)),
            "CD4": rng.integers(0, 2**20, 500),
            "flag": True,
            "when": pd.Timestamp("2020-01-01"),
        }
    )
    assert [channel.name for channel in read(frame).channels if channel.stained] == ["CD3", "CD4"]


def test_a_frame_with_a_stray_word():
    with pytest.raises(InputError, match=r"row 2: the column 'CD3'"):
        read(pd.DataFrame({"CD3": [1.5, "high", 2]}))


def test_parquet_is_read_without_pandas(tmp_path):
    frame = pd.DataFrame({"a": [1.5, None], "n": [1, 2], "text": ["x", None], "label": ["T", None]})
    frame.astype({"label": "category"}).to_parquet(tmp_path / "a.parquet")
    script = (
        "import sys; from mudflow.formats.read import read_labelled as r; "
        "s, l = r(sys.argv[1], 'label'); "
        "print(s.to_numpy().tolist(), l.codes, 'pandas' in sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "a.parquet"], text=True
    )
    assert output.strip() == "[[1.5, 1.0], [nan, 2.0]] [ 0 -1] False"


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_mutated_tables_give_a_sample_or_our_error(tmp_path, suffix):
    path, rng = tmp_path / f"a{suffix}", random.Random(0)
    frame = pd.DataFrame({"a": [1.5, 2, 3], "b": [4, 5, 6], "label": list("xyx")})
    frame.to_csv(path) if suffix == ".csv" else frame.to_parquet(path)
    whole, refused = path.read_bytes(), 0
    for _ in range(300):
        content = bytearray(whole)
        for _ in range(3):
            content[rng.randrange(len(content))] = rng.choice(b'",;\n\r.e-\0\xff9')
        path.write_bytes(content)
        try:
            sample, labels = read_labelled(path, "label")
            assert len(labels.codes) == sample.event_count
        except InputError:
            refused += 1
    assert 0 < refused < 300


@pytest.fixture
def adata():
    """As readfcs reads a file, after pytometry has moved scatter to obs."""
    markers = ["CD3", "CD4"]
    spill = pd.DataFrame([[1, 0.1], [0.2, 1]], markers, markers)
    obs = {"FSC-A": [5e4, 6e4], "Time": [100.0, 200], "age": [30, 40], "sample": ["s1", "s2"]}
    return anndata.AnnData(
        np.array(VALUES, np.float32),
        obs=pd.DataFrame(obs, ["0", "1"]),
        var=pd.DataFrame({"channel": ["FITC-A", "PE-A"], "marker": markers}, markers),
        uns={"meta": {"spill": spill, "timestep": "0.01"}},
    )


def test_anndata_layout(adata, tmp_path):
    adata.write_h5ad(tmp_path / "a.h5ad")
    sample = read(tmp_path / "a.h5ad")
    assert [(c.title, c.role.value, c.compensated) for c in sample.channels] == [
        ("CD3 (FITC-A)", "fluorescence", False),
        ("CD4 (PE-A)", "fluorescence", False),
        ("FSC-A", "scatter", False),
        ("Time", "time", False),
        ("age", "bookkeeping", False),
    ]
    assert sample.to_numpy()[0].tolist() == [1200.5, -3.25, 5e4, 1, 30]
    assert sample.spillover.detectors == ("FITC-A", "PE-A")
    parts = [
        (part.name, part.to_numpy()[:, 0].tolist()) for part, _ in read_all(tmp_path / "a.h5ad")
    ]
    assert parts == [("s1", [1200.5]), ("s2", [7])]


def test_anndata_is_never_compensated_twice_or_after_a_transform(adata):
    adata.layers["original"] = adata.X.copy()
    assert [channel.compensated for channel in read(adata).channels[:3]] == [True, True, False]
    adata.X = np.arcsinh(adata.X / 150)
    assert read(adata).spillover is None


def test_anndata_gets_the_amplification_that_readfcs_leaves_out(adata):
    adata.X = np.float32([[512, 100], [256, 50]])
    adata.var = adata.var.assign(PnE=["4,1", "0,0"], PnR="1024", PnG=["1", "2"])
    np.testing.assert_allclose(read(adata).to_numpy()[:, :2], [[100, 50], [10, 25]])
    assert adata.X[0, 0] == 512


@pytest.mark.parametrize("name", ["a.h5ad", "a.parquet", "a.fcs", "a.docx"])
def test_files_that_are_not_what_they_say(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read(written(tmp_path, "hello", name))


def test_finding_files(tmp_path):
    wanted = ["a/tube 2.FCS", "a/Tube 10.lmd", "gates.wsp"]
    for name in [
        *wanted,
        "a/._x.fcs",
        "~$x.csv",
        ".git/x.csv",
        "out/run.json",
        "out/x.csv",
        "e/x.pdf",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "out/run.json").write_text('{"program": "mudflow"}')
    assert find_files([tmp_path, tmp_path / "gates.wsp"]) == [tmp_path / name for name in wanted]
    with pytest.raises(InputError, match="holds no"):
        find_files([tmp_path / "e"])
    with pytest.raises(InputError, match="does not exist"):
        find_files([tmp_path / "gone"])


def test_a_link_that_leads_in_a_circle_is_followed_once(tmp_path):
    (tmp_path / "a.fcs").touch()
    link(tmp_path / "loop", tmp_path)
    assert find_files([tmp_path]) == [tmp_path / "a.fcs"]
