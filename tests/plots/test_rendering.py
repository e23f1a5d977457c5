import io
import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Outline
from PIL import Image, ImageColor
from support import tubes

import mudflow
from mudflow.assay.outcome import AssayOutcome, Plot
from mudflow.core.sample import Sample
from mudflow.gates.gating import Gate
from mudflow.gates.shapes import Ellipsoid
from mudflow.plots.rendering import SamplePlots, sample_plots
from mudflow.preprocess.axes import Projection


def dots(rendered, colour=None):
    """The places, from 0 to 1, of the pixels of a colour's hue, or of all that are inked."""
    image = Image.open(io.BytesIO(rendered.png)).convert("RGB")
    hue, saturation, _ = np.asarray(image.convert("HSV"), int).transpose(2, 0, 1)
    inked = np.asarray(image).min(axis=2) < 255
    if colour:
        wanted = Image.new("RGB", (1, 1), ImageColor.getrgb(colour)).convert("HSV")
        inked = (abs(hue - wanted.getpixel((0, 0))[0]) < 5) & (saturation > 60)
    rows, columns = np.nonzero(inked)
    return np.column_stack([columns + 0.5, image.height - rows - 0.5]) / image.width


def with_rows(rows):
    usual = tubes.tube(0.0)
    return Sample.from_array("made", usual.channels, np.float32(rows), spillover=usual.spillover)


def gate_plots(result):
    return [rendered for rendered in sample_plots(result).rendered if rendered.kind == "gate"]


def test_clouds_are_drawn_compensated_on_the_workspaces_scales(two_colours):
    (rendered,) = gate_plots(two_colours.gate(tubes.tube(seed=1)))
    assert (rendered.x.title, rendered.y.title) == ("CD3 (FITC-A)", "CD19 (PE-A)")
    assert (rendered.x.low, rendered.x.high) == (0, 1)
    dim, bright = tubes.SCALE.forward(np.array([0.0, 20_000]))
    kinds = tubes.signals(seed=1)[1]
    for kind, centre in enumerate([(bright, dim), (dim, bright)]):
        shown = rendered.populations[kind]
        assert np.median(dots(rendered, shown.colour), axis=0) == pytest.approx(centre, abs=0.015)
        assert rendered.percent(shown) == pytest.approx(100 * (kinds == kind).mean())


def test_three_events_in_half_a_million_are_all_drawn(two_colours):
    rows = np.random.default_rng(0).normal(0, 120, (500_000, 3))
    rows[:, 0] += 20_000 * (np.arange(len(rows)) % 2)
    rare = [5_000, 20_000, 100_000]
    rows[[10, 250_000, 499_998], 1] = rare
    (rendered,) = gate_plots(two_colours.gate(with_rows(rows)))
    assert rendered.populations[1].count == 3
    heights = dots(rendered, rendered.populations[1].colour)[:, 1]
    for height in tubes.SCALE.forward(np.array(rare, float)):
        assert abs(heights - height).min() < 0.01


def test_each_plot_holds_only_its_parents_events(tmp_path):
    gates = {
        ("T",): tubes.box((tubes.CD3, tubes.CUT, None)),
        ("T", "odd"): Gate((tubes.CD3, tubes.CD19), Ellipsoid((0.7, 0.2), ((0.01, 0), (0, 0.04)))),
    }
    study = mudflow.read_study(tubes.workspace(tmp_path, [tubes.tube()], gates=gates))
    first, second = gate_plots(mudflow.train(study, "template").gate(tubes.tube()))
    assert dots(first)[:, 0].min() < 0.3
    assert dots(second)[:, 0].min() > tubes.CUT
    assert (second.title, second.events) == ("T", (tubes.signals()[1] == 0).sum())
    assert np.max(second.populations[0].outline, axis=0) == pytest.approx((0.8, 0.4), abs=0.002)


def test_outlines_are_the_samples_own_gates(gated_demo):
    result = gated_demo[2][0]
    assert dict(result.gates) != dict(result.model.gates)
    outlined = [s for rendered in gate_plots(result) for s in rendered.populations if s.outline]
    assert len(outlined) > 20
    for shown in outlined:
        if len(axes := result.plot_axes[shown.path]) == 2:
            projection = Projection(result.sample, axes, result.spillover)
            points = projection.scaled(result.sample.to_numpy()).T[result.mask(shown.path[:-1])]
            inside = Outline(shown.outline).contains_points(np.clip(points, 1e-3, 1 - 1e-3))
            decided = result.mask(shown.path)[result.mask(shown.path[:-1])]
            assert (inside != decided).mean() < 0.002, shown.path


def test_without_a_workspace_the_telling_axes_are_chosen_once():
    def table(seed):
        random = np.random.default_rng(seed)
        values = random.normal(size=(3000, 6))
        label = random.choice(["A", "ungated", "ungated", "ungated"], len(values))
        # Either marker alone leaves a third of the background on top of the population.
        half = random.integers(3, size=len(values))
        values[:, 1] += 6 * ((label == "A") | (half == 0))
        values[:, 4] += 6 * ((label == "A") | (half == 1))
        return pd.DataFrame(values, columns=[f"CD{n}" for n in range(6)]).assign(label=label)

    study = mudflow.read_study(table(0), label_column="label", scale="none")
    model = mudflow.train(study, "lda")
    (one,), (other,) = (sample_plots(model.gate(table(seed))).rendered for seed in (1, 2))
    assert (one.x.title, one.y.title) == ("CD1", "CD4")
    assert (one.x, one.y) == (other.x, other.y)
    assert not one.populations[0].outline


def test_a_gap_in_time_shows_in_the_dots_and_the_rate(two_colours):
    rows = tubes.tube(0.0).to_numpy()
    rows = rows[(rows[:, 2] < 40) | (rows[:, 2] > 60)]
    rendered = sample_plots(two_colours.gate(with_rows(rows))).rendered[0]
    assert (rendered.kind, rendered.x.low, rendered.x.high) == ("time", 0, 99)
    assert abs(dots(rendered)[:, 0] - 0.505).min() > 0.09
    assert {height > 0 for place, height in rendered.rate if abs(place - 0.505) < 0.08} == {False}
    assert {height > 0 for place, height in rendered.rate if abs(place - 0.505) > 0.12} == {True}


@pytest.mark.parametrize(
    "rows", [[], [[0, 0, 0]], [[np.nan, 1, 0], [np.inf, 1, np.nan], [-1e9, 1e9, 1]]]
)
def test_tiny_and_broken_samples_still_have_their_plots(two_colours, rows):
    plots = sample_plots(two_colours.gate(with_rows(np.reshape(rows, (-1, 3)))))
    assert [(rendered.kind, rendered.events) for rendered in plots.rendered] == [
        ("time", len(rows)),
        ("gate", len(rows)),
    ]
    assert msgspec.json.decode(msgspec.json.encode(plots), type=SamplePlots) == plots


def test_an_assays_plot_pools_its_parents(two_colours):
    asked = Plot("Lymphocytes", (("T",), ("B",)), tubes.CD19, tubes.CD3, "Kappa", "Lambda")
    rendered = sample_plots(
        two_colours.gate(tubes.tube()), AssayOutcome("", plots=(asked,))
    ).rendered[-1]
    assert (rendered.kind, rendered.x.title, rendered.y.title) == ("assay", "Kappa", "Lambda")
    assert rendered.events == (tubes.signals()[1] < 2).sum()
    assert dots(rendered).max(axis=1).min() > tubes.CUT


def test_plots_are_repeatable(gated_demo):
    assert sample_plots(gated_demo[2][0]) == sample_plots(gated_demo[2][0])


def test_a_gating_report_needs_no_slow_imports():
    code = "import sys, mudflow.report.gating; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "pandas", "sklearn"} & set(loaded)
