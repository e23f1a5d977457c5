import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tubes import labelled_table, tube, workspace

import mudflow
from mudflow.core.errors import ModelError, OutputError
from mudflow.model.file import model_bytes


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "lab.mudflow"
    mudflow.train(mudflow.read_study(labelled_table(), label_column="label"), "mlp").save(path)
    return path


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content)
    return target


def test_a_saved_model_gates_the_same_and_saves_the_same(demo, demo_model, tmp_path):
    demo_model.save(tmp_path / "m.mudflow")
    loaded = mudflow.load_model(tmp_path / "m.mudflow")
    assert (
        loaded.gate(demo.new_files[0])
        .to_frame()
        .equals(demo_model.gate(demo.new_files[0]).to_frame())
    )
    assert model_bytes(loaded) == (tmp_path / "m.mudflow").read_bytes()


@pytest.mark.parametrize("method", ["auto", "mlp"])
def test_threads_change_neither_model_nor_result(monkeypatch, tmp_path, method):
    path = workspace(tmp_path, [tube(seed=1), tube(seed=2)])
    outcomes = []
    for threads in ("1", "3"):
        monkeypatch.setenv("MUDFLOW_THREADS", threads)
        model = mudflow.train(mudflow.read_study(path), method)
        outcomes.append((model_bytes(model), model.gate(tube(events=40_000)).confidence.tobytes()))
    assert outcomes[0] == outcomes[1]


def test_it_holds_no_keyword_name_or_path(tmp_path):
    tubes = [
        replace(tube(seed=seed), name=f"Mrs_Private_{seed}", keywords={"PATIENT": "Secret"})
        for seed in (1, 2)
    ]
    mudflow.train(mudflow.read_study(workspace(tmp_path, tubes))).save(tmp_path / "m.mudflow")
    with zipfile.ZipFile(tmp_path / "m.mudflow") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"Secret" in (tmp_path / "Mrs_Private_1.fcs").read_bytes()
    assert not any(word.encode() in content for word in ("Private", "Secret", tmp_path.name))


def test_a_newer_model_asks_for_an_upgrade(saved, tmp_path):
    def newer(name, content):
        return json.dumps({"format": 99, "mudflow": "9.0"}) if name == "model.json" else content

    with pytest.raises(ModelError, match=r"newer mudflow \(9.0\).*Upgrade"):
        mudflow.load_model(rewritten(saved, tmp_path / "new.mudflow", newer))


def test_pickled_arrays_are_not_run(saved, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], object))
    pickled = (tmp_path / "objects.npy").read_bytes()
    path = rewritten(saved, tmp_path / "m", lambda n, c: pickled if "centre" in n else c)
    with pytest.raises(ModelError, match="damaged"):
        mudflow.load_model(path)


def test_every_missing_part_is_noticed(saved, tmp_path):
    with zipfile.ZipFile(saved) as archive:
        names = archive.namelist()
    for lost in names:
        path = rewritten(saved, tmp_path / "m", lambda n, c, lost=lost: None if n == lost else c)
        with pytest.raises(ModelError, match="damaged"):
            mudflow.load_model(path)


@given(st.floats(0, 0.999), st.booleans())
def test_damage_is_refused_or_harmless(saved, place, truncate):
    content = bytearray(saved.read_bytes())
    at = int(place * len(content))
    content[at:] = b"" if truncate else bytes([content[at] ^ 0x55]) + content[at + 1 :]
    saved.with_name("damaged").write_bytes(content)
    try:
        model = mudflow.load_model(saved.with_name("damaged"))
    except ModelError:
        return
    assert model_bytes(model) == saved.read_bytes()


def test_it_is_never_written_over_another_file(saved, tmp_path):
    (tmp_path / "gates.wsp").write_text("months of work")
    with pytest.raises(OutputError, match="not a mudflow model"):
        mudflow.load_model(saved).save(tmp_path / "gates.wsp")
    assert (tmp_path / "gates.wsp").read_text() == "months of work"
