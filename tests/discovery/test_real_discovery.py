"""Discovery on the public data: dim lineages, another instrument, leukaemia and a stimulation."""

import numpy as np
import pandas as pd
import pytest
from support.mixtures import f1, trained, unlabelled

import mudflow


def multicenter(shared_data, tubes, events):
    files = sorted((shared_data / "benchmark" / "multicenter").glob("*.parquet"))
    return [pd.read_parquet(files[at]).head(events) for at in tubes]


def test_a_lineage_that_one_dim_marker_sets_apart(shared_data, tmp_path):
    """Without CD8 and with simulated noise, CD4 T cells have no valley beside them."""
    random, tubes = np.random.default_rng(0), []
    for tube in multicenter(shared_data, (0, 2), 12_000):
        tube = tube[tube.label != "ungated"].drop(columns="CD8")
        noisy = unlabelled(tube) + random.normal(0, 0.6, unlabelled(tube).shape)
        tubes.append(noisy.assign(label=tube.label.astype(str)))
    model = trained(tmp_path, tubes[0][tubes[0].label != "CD4 T cells"])
    found = model.discover(unlabelled(tubes[1]))
    assert f1(tubes[1].label == "CD4 T cells", found.to_frame()["rank"] == 1) > 0.88
    assert found.findings[0].since_training == ("CD4 higher",)


def test_another_instrument_gives_no_findings_among_the_gated_cells(shared_data, tmp_path):
    model = trained(tmp_path, *multicenter(shared_data, (0, 1, 2), 8_000))
    tubes = multicenter(shared_data, (9, 12, 14), 6_000)
    status = model.discover([unlabelled(tube) for tube in tubes]).to_frame().status.to_numpy()
    gated = status[pd.concat(tubes).label != "ungated"]
    assert (gated == "new").mean() < 0.02
    assert (gated == "known").mean() > 0.85


def test_each_leukaemia_is_a_finding_of_its_own(shared_data):
    marrow = shared_data / "marrow"
    donors = sorted(marrow.glob("DONOR_*"))[:3]
    study = mudflow.read_study(donors, gates=marrow / "gates.xml", scale="none")
    patients = [marrow / f"PATIENT_{number}.parquet" for number in (1, 9, 14, 26)]
    found = mudflow.train(study, check=False).discover(patients, max_events=4_000)
    shares = pd.DataFrame([found.percents(each) for each in found.findings])
    assert shares.max().min() > 50
    assert shares.idxmax().is_unique
    assert all(each.in_training != "no" for each in found.clusters if each.status == "known")


def test_stimulated_cells_have_changed_and_are_not_rarer_in_training(shared_data):
    folder = shared_data / "studies" / "spectral"
    study = mudflow.read_study(folder / "gates.wsp")
    study = study.subset(each.name for each in study.samples if "Ctrl" in each.name)
    found = mudflow.train(study, check=False).discover(sorted(folder.glob("*SEB.fcs"))[:2])
    tregs = max((f for f in found.findings if "FoxP3+" in f.phenotype), key=lambda f: f.events)
    assert tregs.in_training == "changed"
    assert tregs.percent_in_training == pytest.approx(100 * tregs.events / found.event_count, 0.6)
    for each in found.findings:
        assert each.in_training == "yes" or each.since_training or each.events < 100
        if each.in_training in ("no", "far fewer"):
            assert each.percent_in_training < 55 * each.events / found.event_count
    assert sum("AF-A+" in each.phenotype for each in found.findings) < len(found.findings) / 4

    lineages = found.to_frame().population.str.extract(r"/(CD4\+|CD8\+)/")[0].to_numpy()
    ranks = found.to_frame()["rank"].to_numpy()
    for each in found.findings:
        both = min((lineages[ranks == each.rank] == name).sum() for name in ("CD4+", "CD8+"))
        assert each.status != "new" or both < max(0.15 * each.events, 15)
