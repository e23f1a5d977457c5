import numpy as np
import pandas as pd
import pytest
from support.mixtures import MARKERS, f1, table, trained, unlabelled

import mudflow
from mudflow.core.errors import InputError

KNOWN = {"T": 1_500, "B": 1_000, "Mono": 600, "ungated": 400}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    return trained(folder, table(0, **KNOWN), table(1, **KNOWN))


@pytest.fixture(scope="module")
def tubes():
    return [table(2, **KNOWN, NK=300, NKT=60), table(3, **KNOWN, NK=100)]


@pytest.fixture(scope="module")
def found(model, tubes):
    return model.discover([unlabelled(tube) for tube in tubes])


def test_absent_populations_are_found_and_counted_per_sample(found, tubes):
    events, labels = found.to_frame(), pd.concat(tubes).label.to_numpy()
    nk, nkt = (
        next(f for f in found.findings if f.events == pytest.approx(n, 0.03)) for n in (400, 60)
    )
    assert {nk.rank, nkt.rank} == {1, 2}
    assert f1(labels == "NK", events["rank"] == nk.rank) > 0.98
    assert f1(labels == "NKT", events["rank"] == nkt.rank) > 0.98
    assert nk.counts == pytest.approx((300, 100), abs=3)
    assert (nk.status, nk.in_training, nk.looks_like) == ("new", "no", "")
    assert nk.phenotype.startswith("CD56+ CD3-")
    assert set(nkt.phenotype.split()[:2]) == {"CD3+", "CD56+"}
    assert (events.status[np.isin(labels, ["T", "B", "Mono"])] == "known").mean() > 0.995
    assert list(found.table()["events in sample_2"]) == [f.counts[1] for f in found.findings]


def test_a_known_cluster_is_named_after_its_population(found):
    known = {c.name: c.phenotype.split()[0] for c in found.clusters if c.status == "known"}
    assert known["B"] == "CD19+"
    assert known.keys() == {"T", "B", "Mono"}


def test_threads_do_not_change_the_result(model, tubes, found, monkeypatch):
    monkeypatch.setenv("MUDFLOW_THREADS", "3")
    again = model.discover([unlabelled(tube) for tube in tubes])
    assert again.clusters == found.clusters
    assert again.to_frame().equals(found.to_frame())


def test_fifty_events_among_150_000(model):
    events = table(4, T=70_000, B=45_000, Mono=20_000, ungated=14_950, NKT=50)
    found = model.discover(unlabelled(events))
    assert f1(events.label == "NKT", found.to_frame()["rank"] == 1) > 0.95


@pytest.mark.parametrize("measured_in_training", [True, False])
def test_a_marker_that_no_gate_used(tmp_path, measured_in_training):
    training = table(0, **KNOWN, Treg=150).replace({"label": {"Treg": "T"}})
    training = training if measured_in_training else training.drop(columns="CD25")
    model = trained(tmp_path, training, channels=MARKERS[:-1])
    events = table(1, **KNOWN, Treg=150)
    found = model.discover(unlabelled(events))
    [treg] = [finding for finding in found.findings if finding.status == "subpopulation"]
    assert f1(events.label == "Treg", found.to_frame()["rank"] == treg.rank) > 0.98
    assert (treg.parent, treg.nearest, treg.differences) == (("T",), ("T",), ("CD25 higher",))
    assert treg.in_training == ("yes" if measured_in_training else "cannot tell")

    grown = found.learn({treg.number: "Treg"})
    grown.save(tmp_path / "grown.mudflow")
    grown, later = mudflow.load_model(tmp_path / "grown.mudflow"), table(2, **KNOWN, Treg=80)
    result = grown.gate(unlabelled(later))
    assert f1(later.label == "Treg", result.mask("T/Treg")) > 0.98
    assert np.array_equal(result.mask("T"), model.gate(unlabelled(later)).mask("T"))
    assert not [f for f in grown.discover(unlabelled(later)).findings if "CD25+" in f.phenotype]


def test_drift_and_changed_proportions_are_not_new(model):
    events = table(5, T=300, B=4_000, Mono=600, ungated=400)
    drifted = unlabelled(events) * [1.2, 0.85, 1, 1, 1.1, 1] + [0.3, 0, -0.4, 0.7, 0, 0.5]
    status = model.discover(drifted).to_frame().status.to_numpy()
    assert (status[events.label != "ungated"] == "known").mean() > 0.99


@pytest.mark.parametrize(("gain", "offset"), [(1, 2), (1.8, -2)], ids=["offset", "gain"])
def test_a_new_population_is_one_finding_though_its_samples_drifted_apart(tmp_path, gain, offset):
    """No gate uses CD4 here, so the drift changes no label."""
    gated = [marker for marker in MARKERS if marker != "CD4"]
    model = trained(tmp_path, table(0, **KNOWN), table(1, **KNOWN), channels=gated)
    steady, drifted = table(2, **KNOWN, NKT=200), table(3, **KNOWN, NKT=200)
    drifted["CD4"] = drifted.CD4 * gain + offset
    found = model.discover([unlabelled(steady), unlabelled(drifted)])
    [new] = [finding for finding in found.findings if finding.in_training != "yes"]
    assert new.counts == pytest.approx((200, 200), abs=3)
    status, labels = found.to_frame().status.to_numpy(), pd.concat([steady, drifted]).label
    assert (status[labels.isin(["T", "B", "Mono"])] == "known").mean() > 0.99


def test_debris_doublets_and_dead_cells_are_set_aside(tmp_path):
    def tube(seed, **more):
        events = table(seed, markers=(*MARKERS, "Zombie"), **KNOWN, **more)
        noise = np.random.default_rng(seed).normal(1, 0.02, len(events))
        size = np.random.default_rng(seed + 9).normal(2, 0.15, len(events))
        size *= np.where(events.label == "ungated", 0.2, 1)
        area = size * noise * np.where(events.label == "NKT", 2, 1)
        return events.assign(**{"FSC-A": area, "FSC-H": size})

    events = tube(1, dead=500, NKT=400, NK=40)
    found = trained(tmp_path, tube(0)).discover(unlabelled(events))
    clusters = found.to_frame().cluster.to_numpy()
    usual = {
        label: found.clusters[np.bincount(clusters[events.label == label]).argmax() - 1]
        for label in ("NK", "dead", "NKT", "ungated")
    }
    assert [c.looks_like for c in usual.values()] == ["", "dead cells", "doublets", "debris"]
    assert (usual["NK"].rank, usual["ungated"].status) == (1, "background")
    assert usual["dead"].rank == usual["NKT"].rank == 0
    assert "Set aside as no population: dead cells" in str(found)


def test_a_clogs_events_are_set_aside(model):
    events = unlabelled(table(1, T=9_000, B=6_000, Mono=3_600)).assign(Time=np.arange(18_600) / 100)
    events.loc[9_000:10_500, ["CD56", "CD25"]] += 3
    found = model.discover(events)
    clogged = found.to_frame().iloc[9_000:10_500]
    assert (clogged["rank"] == 0).mean() > 0.98
    assert found.clusters[clogged.cluster.mode()[0] - 1].looks_like == "a clog's events"


def test_events_past_the_limit_follow_their_neighbours(model):
    events = table(6, T=6_000, B=4_000, NK=1_000)
    events.loc[::1_000, "CD3"] = np.nan
    found = model.discover(unlabelled(events), max_events=2_000)
    frame, missing = found.to_frame(), events.CD3.isna().to_numpy()
    assert len(found.plane) <= 2_000
    assert f1(events.label == "NK", frame["rank"] == 1) > 0.98
    assert found.findings[0].events == (frame["rank"] == 1).sum()
    assert np.array_equal(frame.umap_1.isna(), missing)
    assert set(frame.status[missing]) == {"background"}


def test_an_empty_sample_and_a_marker_that_one_sample_lacks(model, tubes):
    first = unlabelled(tubes[0]).assign(CD99=1.0, Blank=0.0)
    found = model.discover([first[:0], first, unlabelled(tubes[1]).assign(Blank=0.0)])
    assert found.findings[0].counts[0] == 0
    assert "not every sample has it: CD99" in " ".join(found.notes)


@pytest.mark.parametrize("embedding", ["guided", "umap"])
def test_the_published_pipeline(tmp_path, embedding):
    training = table(0, **KNOWN, NK=400).replace({"label": {"NK": "ungated"}})
    events = table(1, T=2_500, Treg=2_500, B=2_000, NK=2_000)
    model = trained(tmp_path, training, channels=MARKERS[:-1])
    found = model.discover(
        unlabelled(events), published=True, embedding=embedding, detail="very low"
    )
    frame = found.to_frame()
    usual = frame.status.groupby(events.label.to_numpy()).agg(lambda each: each.mode()[0])
    assert dict(usual) == {"T": "subpopulation", "Treg": "subpopulation", "B": "known", "NK": "new"}


def test_figures_show_names_as_text(tmp_path):
    names = {"label": {"T": r"$\nonsense{$ T"}}
    model = trained(tmp_path, table(0, **KNOWN).replace(names).rename(columns={"CD56": "$a_$"}))
    events = unlabelled(table(1, **KNOWN, NK=200)).rename(columns={"CD56": "$a_$"})
    figures = model.discover(events).figures()
    for name, figure in figures.items():
        figure.savefig(tmp_path / f"{name}.png", dpi=30)
    assert figures["findings"].axes[0].get_xlabel() == r"\$a_\$"
    assert list(figures) == ["embedding", "markers", "findings"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (10, {}, "only 10 complete events"),
        (99, {"embedding": "tsne"}, "guided, umap, phate"),
        (99, {"multiplier": 8}, "need `published`"),
        (99, {"exclude": ["CD999"]}, "no channel called 'CD999'"),
        (99, {"exclude": MARKERS}, "none of the channels"),
    ],
)
def test_bad_input_is_explained(model, tubes, rows, options, message):
    with pytest.raises(InputError, match=message):
        model.discover(unlabelled(tubes[0])[:rows], **options)
