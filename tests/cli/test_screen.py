"""Each command's output fits a screen, and says where the rest is."""

import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import tubes
from typer.testing import CliRunner

from mudflow.cli import build_app, display
from mudflow.cli.screen import Screen, merged
from mudflow.core.channels import parse_channel
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample
from mudflow.formats.fcs_write import write_fcs

MANY_GATES = tubes.GATES | {("T", f"Above {n}"): tubes.t_gate(300 * n) for n in range(1, 61)}


def height(text):
    return sum(max(len(textwrap.wrap(line, 100)), 1) for line in text.splitlines())


def printed(*words, exit_code=0):
    done = CliRunner().invoke(build_app(), list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == exit_code
    return done.output.replace(f"{display._COMPILING_ONCE}\n", "")  # said on a first run only


def row_of(name, text):
    return next(line.split() for line in text.splitlines() if line.split()[:1] == [name])


def test_inspect_sums_up_30_tubes_and_lists_what_differs(tmp_path):
    samples = [tubes.tube(seed=n, events=300) for n in range(30)]
    samples[3] = tubes.tube(seed=3, events=300, markers=("CD3", "CD20"))
    samples[4] = tubes.tube(seed=4, events=200, stored=None)
    gates = [tubes.GATES] * 29 + [{("T",): tubes.GATES["T",]}]
    workspace = tubes.workspace(tmp_path, samples, gates=gates)
    text = printed("inspect", workspace)
    assert height(text) <= 25
    assert "30 samples" in text
    assert "8,900 in all, 200 to 300" in text
    assert row_of("B", text)[1] == "29"
    assert text.partition("What differs\n")[2].splitlines()[:3] == [
        "- tube3: CD20 for CD19 (PE-A).",
        "- tube4: compensation is none.",
        "- tube29: without the gate B.",
    ]
    assert printed("inspect", workspace, "--all").count("Compensation:") == 30


def test_inspect_goes_on_past_unreadable_files_and_names_them(tmp_path):
    for n in range(5):
        (tmp_path / f"broken{n}.fcs").write_text("broken")
    with pytest.raises(InputError, match=r"broken0\.fcs"):
        printed("inspect", tmp_path)
    workspace = tubes.workspace(tmp_path, [tubes.tube(seed=n, events=300) for n in range(3)])
    next(tmp_path.rglob("tube1.fcs")).write_text("cut short")
    text = printed("inspect", tmp_path, exit_code=3)
    assert "2 samples: tube0, tube2" in text
    assert "Left out: Cannot read broken0.fcs" in text
    assert "Left out: 3 more" in text
    assert printed("inspect", tmp_path, "--all", exit_code=3).count("Cannot read") == 6
    found = json.loads(printed("inspect", workspace, "--json", exit_code=3))
    assert [each["name"] for each in found["samples"]] == ["tube0", "tube2"]
    assert ["tube1.fcs" in reason for reason in found["unreadable"]] == [True]


def test_help_fits_80_columns_with_nothing_cut(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    listing = printed("--help").partition("Commands:\n")[2].splitlines()
    assert len(listing) == len(build_app().registered_commands)
    assert not any(line.endswith("...") or len(line) > 80 for line in listing)


def test_rules_that_do_not_fit_are_in_a_file(tmp_path):
    rows = (f"{n % 25 * 100 + n / 99},{n % 7 / 3},kind {n % 25}" for n in range(500))
    (table := tmp_path / "a.csv").write_text("\n".join(["CD3,CD4,label", *rows]))
    options = "--label-column", "label", "--method", "cart", "--rules", "--no-report", "--no-check"
    text = printed("train", table, *options, "-o", tmp_path / "m")
    saved = (tmp_path / "m.rules.txt").read_text().splitlines()
    assert height(text) <= 40 < len(saved)
    assert text.splitlines()[:12] == saved[:12]
    assert "more lines" in text


def test_inspect_names_every_channel_of_a_large_panel(tmp_path):
    channels = tuple(parse_channel(f"V{n}-A", f"CD{n}") for n in range(1, 51))
    rows = tubes.signals(200)[0].repeat(25, axis=1).astype("float32")
    write_fcs(tmp_path / "a.fcs", Sample.from_array("a", channels, rows))
    text = printed("inspect", tmp_path / "a.fcs")
    assert height(text) <= 40
    assert all(channel.title in text for channel in channels)


@pytest.fixture(scope="module")
def large_tree(tmp_path_factory):
    """The model, and what training printed. In the held-out tube, one gate was drawn elsewhere."""
    folder = tmp_path_factory.mktemp("tree")
    gates = [MANY_GATES, MANY_GATES | {("T", "Above 50"): tubes.t_gate(28_000)}, MANY_GATES]
    workspace = tubes.workspace(folder, [tubes.tube(seed=n) for n in range(3)], gates=gates)
    words = "train", workspace, "--method", "template", "--no-report", "-o", folder / "m.mudflow"
    return folder / "m.mudflow", printed(*words), words


def test_train_shows_the_weakest_populations(large_tree):
    _, text, words = large_tree
    assert height(text) <= 40
    assert "Above 50" in text
    assert "more populations" in text
    assert printed(*words, "--all", "--no-check").count("Above") == 60


def test_gate_sums_up_a_cohort_with_its_failures(large_tree, tmp_path):
    for n in range(12):
        sample = tubes.tube(0, seed=n, events=300, names=("FITC-A", "APC-A"), stored=None)
        write_fcs(tmp_path / "in" / f"t{n}.fcs", sample)
        (tmp_path / "in" / f"broken{n}.fcs").write_text(f"broken {n}")
    options = "--no-report", "--jobs", 1, "--compensation", "none", "-o", tmp_path / "out"
    text = printed("gate", large_tree[0], tmp_path / "in", *options, exit_code=3)
    assert height(text) <= 40
    lowest, median, highest = map(float, row_of("T", text)[1:])
    assert 20 < lowest < median < highest < 45
    assert "t0.fcs, t1.fcs, t2.fcs and 9 more: CD19 (PE-A) is read from APC-A." in text
    assert "Not gated: 9 more" in text


def test_notes_on_several_files_become_one():
    notes = ["a 1.fcs lacks CD3.", "Skipped x.", "b.fcs lacks CD3.", "b.fcs: odd."]
    assert merged(notes, {"a 1.fcs", "b.fcs"}) == [
        "Each of a 1.fcs, b.fcs lacks CD3.",
        "Skipped x.",
        "b.fcs: odd.",
    ]


@given(st.integers(0, 300), st.integers(0, 300), st.integers(0, 10))
def test_what_is_left_out_is_counted_and_unstored_notes_all_stay(rows, notes, unstored):
    screen = Screen()
    screen.table(["name"], ([f"row {n}"] for n in range(rows)), "See the file.")
    screen.notes((f"note {n}" for n in range(notes)), "See the report.")
    screen.notes(f"only here {n}" for n in range(unstored))
    with CliRunner().isolation() as (output, *_):
        screen.show()
        text = output.getvalue().decode()
    assert height(text) <= 40
    assert text.count("only here") == unstored
    for word, count in (("row ", rows), ("- note ", notes)):
        hidden = count - text.count(word)
        assert not hidden or f"And {hidden} more" in text
