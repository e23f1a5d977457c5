import io

import numpy as np
import pytest
from support import tubes

import mudflow
from mudflow.core.errors import ChannelError, InputError
from mudflow.report import figures


def test_the_gating_figure_has_a_plot_of_every_population(gated_demo):
    result = gated_demo[2][0]
    figure = figures.gating_figure(result)
    keys = [t.get_text() for a in figure.axes if a.get_legend() for t in a.get_legend().get_texts()]
    drawn = [path[-1] for path in result.tree]
    assert sorted(key.rpartition(":")[0] for key in keys) == sorted(drawn)
    assert figure.axes[0].get_xlabel() == "Time (s)"


def test_plot_finds_channels_by_marker_or_detector(two_colours):
    result = two_colours.gate(tubes.tube())
    (axes,) = figures.plot(result, "cd19", "FITC-A", parent="B").axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("CD19 (PE-A)", "CD3 (FITC-A)")
    picture = axes.images[0].get_array()
    across = np.nonzero(picture.min(axis=2) < 255)[1].mean() / len(picture)
    assert across == pytest.approx(tubes.SCALE.forward(np.array([20_000.0]))[0], abs=0.02)
    assert figures.plot(result, "Time", "CD3").axes[0].get_xlabel() == "Time"
    with pytest.raises(ChannelError, match=r"no channel 'CD4'.*CD3 \(FITC-A\)"):
        figures.plot(result, "CD4", "CD3")


def test_figures_across_samples(two_colours):
    results = [two_colours.gate(tubes.tube(seed=seed)) for seed in range(3)]
    sheet = figures.gate_sheet(iter(results), "B")
    assert [axes.get_title("left") for axes in sheet.axes] == ["tube0", "tube1", "tube2"]
    t_cells = figures.frequency_figure(iter(results)).axes[0].collections[0].get_offsets()[:, 0]
    expected = [100 * (tubes.signals(seed=seed)[1] == 0).mean() for seed in range(3)]
    assert t_cells.tolist() == pytest.approx(expected)
    with pytest.raises(InputError, match="no results"):
        figures.gate_sheet([], "B")


def test_dollar_signs_are_no_formula():
    table = tubes.labelled_table(names=(r"$\bad{$", "B", "ungated"))
    model = mudflow.train(mudflow.read_study(table, label_column="label", scale="none"), "lda")
    png = io.BytesIO()
    figures.gating_figure(model.gate(table)).savefig(png)
    assert png.getvalue().startswith(b"\x89PNG")
