from dataclasses import replace

import pytest
from support.tubes import GATES, labelled_table, tube, workspace

import mudflow
from mudflow.core.errors import InputError
from mudflow.formats.fcs_write import write_fcs


def names(study):
    return [each.name for each in study.samples]


def test_controls_and_ungated_samples_are_left_out_and_listed(tmp_path):
    tubes = [
        replace(tube(seed=at), name=name)
        for at, name in enumerate(["a", "Unstained", "FMO CD3", "b"])
    ]
    workspace(tmp_path, tubes, gates=[GATES, GATES, GATES, {}])
    write_fcs(tmp_path / "stray.fcs", tube(seed=9, events=500))
    study = mudflow.read_study(tmp_path)
    assert names(study) == ["a"]
    for name in ("Unstained.fcs", "FMO CD3.fcs", "b.fcs (no gates)", "stray.fcs (not in the"):
        assert name in " ".join(study.notes)
    assert len(mudflow.read_study(tmp_path, keep_controls=True).samples) == 3


def test_a_workspace_without_gates_or_files_says_so(tmp_path):
    path = workspace(tmp_path, [tube()], gates={})
    with pytest.raises(InputError, match=r"gates\.wsp has no gated sample.*Draw gates"):
        mudflow.read_study(path)
    (tmp_path / "tube0.fcs").unlink()
    with pytest.raises(InputError, match=r"gates\.wsp.*none of their files.*tube0"):
        mudflow.read_study(path)


def test_gates_may_be_named_apart_from_the_files(demo):
    assert names(mudflow.read_study(demo.new_files[1], gates=demo.truth_workspace)) == ["donor_06"]


def test_exclude_takes_samples_and_populations(demo):
    study = mudflow.read_study(demo.workspace, exclude=["*_0[12]", "lymphocytes"])
    assert names(study) == ["donor_03", "donor_04"]
    assert [path[-1] for path in study.tree.leaves()] == ["Granulocytes", "Monocytes"]
    with pytest.raises(InputError, match="no sample, population or channel is called 'typo'"):
        mudflow.read_study(demo.workspace, exclude=["typo"])


def test_time_and_row_numbers_never_become_features():
    table = labelled_table().assign(Time=range(900), index=range(900), other=1.0)
    study = mudflow.read_study(table, label_column="label", exclude=["other"])
    assert [c.name for c in mudflow.train(study, "lda").panel.gated_channels] == ["CD3", "CD19"]
    with pytest.raises(InputError, match="Time is a time"):
        mudflow.train(mudflow.read_study(table, label_column="label", channels=["Time"]), "lda")


def test_one_file_per_population(tmp_path):
    for donor in (1, 2):
        table = labelled_table(donor)
        for name, labels in (("T cells", ["T"]), ("B cells", ["B"]), ("Lymphocytes", ["T", "B"])):
            events = table[table.label.isin(labels)].drop(columns="label")
            events.to_csv(tmp_path / f"export_donor{donor}_{name}.csv", index=False)
    study = mudflow.read_study(tmp_path)
    assert "export_donor1_T cells.csv: sample donor1, population T cells" in study.notes[0]
    new = labelled_table(3)
    result = mudflow.train(study, "lda").gate(new)
    assert (result.mask("Lymphocytes/T cells") == (new.label == "T")).mean() > 0.97


def test_unlabelled_files_say_where_labels_come_from(demo):
    with pytest.raises(InputError, match="`label_column`"):
        mudflow.read_study(demo.new_files[0].parent)


@pytest.mark.parametrize("name", ["covid", "spectral", "mouse"])
def test_the_public_studies_train_as_they_are(shared_data, name):
    study = mudflow.read_study(shared_data / "studies" / name)
    first = study.samples[0]
    result = mudflow.train(study, check=False).gate(first.sample.path)
    for path, stored in first.gating.stored_counts.items():
        assert result.counts[path] == pytest.approx(stored, rel=0.08, abs=15), path
