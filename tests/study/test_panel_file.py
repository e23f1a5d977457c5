import numpy as np
import pandas as pd
import pytest
from support.gate_files import write_tube
from support.tubes import labelled_table, signals, tube, workspace

import mudflow
from mudflow.core.channels import Use
from mudflow.core.errors import ChannelError, InputError
from mudflow.formats.panel_file import read_panel
from mudflow.preprocess.channel_sheet import ChannelRow
from mudflow.preprocess.scales import kind_of
from mudflow.study.inspection import inspect_files

PANEL = """channel,marker,role,scale,cofactor
FL1-A,CD3,type,,500
FL2-A,CD19,,logicle,
FL3-A,CD69,state,log,
FL4-A,,ignore,,
"""


def panel_file(folder, text=PANEL):
    (folder / "panel.csv").write_text(text, encoding="utf-8")
    return folder / "panel.csv"


def unnamed(seed=0, names=("FL1-A", "FL2-A", "FL3-A", "FL4-A")):
    """T and B markers, and two more that tell nothing."""
    values, kinds = signals(900, seed)
    noise = np.random.default_rng(seed).lognormal(6, 1, (900, 2))
    table = pd.DataFrame(np.column_stack([values, noise]), columns=list(names))
    return table, np.array(["T", "B", "ungated"])[kinds]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel")
    table, labels = unnamed()
    table.assign(label=labels).to_csv(folder / "a.csv", index=False)
    study = mudflow.read_study(folder, label_column="label", panel=panel_file(folder))
    mudflow.train(study, "lda").save(folder / "m.mudflow")
    return mudflow.load_model(folder / "m.mudflow")


def test_a_model_remembers_markers_roles_and_scales(model):
    panel = model.panel
    assert [(c.marker, c.use) for c in panel.channels] == [
        ("CD3", Use.TYPE),
        ("CD19", None),
        ("CD69", Use.STATE),
        ("", Use.IGNORE),
    ]
    assert [kind_of(axis.scale) for axis in panel.axes] == [
        "arcsinh (cofactor 500)",
        "logicle",
        "log",
    ]
    assert panel.gated_count == 2
    table, labels = unnamed(1)
    result = model.gate(table)
    assert (result.mask("T") == (labels == "T")).mean() > 0.99
    assert [*result.prepared.stains()] == ["CD3 (FL1-A)", "CD19 (FL2-A)", "CD69 (FL3-A)"]


def test_a_remembered_marker_does_not_overrule_a_new_files_own(model):
    with pytest.raises(ChannelError, match="FL1-A carries CD56, not CD3"):
        model.gate(unnamed(1, ("FL1-A :: CD56", "FL2-A", "FL3-A", "FL4-A"))[0])


def test_a_model_knows_the_wrong_marker_that_its_panel_corrected(tmp_path):
    path = workspace(tmp_path, [tube(markers=("CD33", "CD19"))])
    study = mudflow.read_study(path, panel=pd.DataFrame({"channel": ["CD33"], "marker": ["CD3"]}))
    result = mudflow.train(study).gate(tube(seed=1, markers=("CD33", "CD19")))
    assert next(iter(result.prepared.stains())) == "CD3 (FITC-A)"


def test_clusters_are_made_on_type_markers_and_described_on_state_markers_too(tmp_path):
    found = mudflow.cluster(unnamed()[0], "ward", clusters=3, panel=panel_file(tmp_path))
    assert [channel.marker for channel in found.reader.channels] == ["CD3", "CD19"]
    assert [*found.result().prepared.stains()] == ["CD3 (FL1-A)", "CD19 (FL2-A)", "CD69 (FL3-A)"]


def test_a_role_makes_a_stain_of_what_was_taken_for_bookkeeping(tmp_path):
    write_tube(tmp_path / "a.fcs", {"Info": np.arange(50.0), "FL1-A": np.arange(50.0)})
    panel = panel_file(tmp_path, "channel,role,cofactor\nInfo,type,5\nFL9-A,state,\n")
    [found], notes = inspect_files([tmp_path], panel=panel)
    assert found.sample.channels[0].stained
    assert found.as_json()["scales"][0] == "arcsinh (cofactor 5)"
    assert notes == ["--panel: no sample has FL9-A."]


def test_a_catalyst_table_as_a_european_spreadsheet_saves_it(tmp_path):
    text = (
        "My panel;;;\r\n\r\nfcs_colname;Antigen;marker_class;Cofactor\r\nIr191Di;DNA;None;2,5\r\n"
    )
    row = ChannelRow("Ir191Di", "DNA", Use.IGNORE, "arcsinh", 2.5)
    assert read_panel(panel_file(tmp_path, text)).rows == (row,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,marker\nCD3,T", "needs the column channel"),
        ("channel,role\nCD3,lineage", "line 2: there is no role 'lineage'"),
        ("channel,scale,cofactor\nCD3,log,5", "a log scale has no cofactor"),
        ("channel,cofactor\nCD3,0", "above 0"),
        ("channel;cofactor\nCD3;1.500", "decimal or thousands"),
        ("channel,role\nCD3,type\nCD3,state", "line 3: CD3 has a row already"),
        ("channel,role\nCD3,type\ncd3,state", "both the channel CD3"),
        ("channel,role\nFL1,type", "no sample has any of its channels"),
    ],
)
def test_a_faulty_panel_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        mudflow.read_study(labelled_table(), label_column="label", panel=panel_file(tmp_path, text))


def test_a_channel_map_names_the_channels_of_a_clustering_or_is_refused():
    def cluster(**names):
        return mudflow.cluster(unnamed()[0], "ward", clusters=3, channel_map=names)

    assert next(iter(cluster(CD3="FL1-A").result().prepared.stains())) == "CD3"
    with pytest.raises(ChannelError, match="no sample has 'FL9-A'"):
        cluster(CD3="FL9-A")
    with pytest.raises(ChannelError, match="every sample has both"):
        cluster(FL1A="FL2-A")
