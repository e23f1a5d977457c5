import warnings

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mudflow.core.channels import Channel
from mudflow.core.membership import PackedMasks
from mudflow.core.sample import Sample
from mudflow.predict import median_selection, medians
from mudflow.preprocess.axes import Axis


def awkward_columns(random, count):
    """Smooth, mostly zero, a few whole numbers, sorted, with gaps, with infinities, constant."""
    smooth = random.normal(size=count)
    gaps, unbounded = (np.where(random.random(count) < 0.3, v, smooth) for v in (np.nan, np.inf))
    columns = [smooth, np.maximum(smooth - 0.1, 0), smooth.round(), np.sort(smooth), gaps]
    return np.array([*columns, unbounded, np.ones(count), np.full(count, np.nan)], np.float32)


def plain_medians(values, masks):
    with warnings.catch_warnings(action="ignore"):
        return [
            [np.nanmedian(row[mask].astype(float)) for row in values] for mask in masks.values()
        ]


@given(st.integers(1, 40_000), st.integers(0, 99))
def test_bracketed_medians_are_exact(count, seed):
    random = np.random.default_rng(seed)
    values = awkward_columns(random, count)
    masks = {(str(share),): random.random(count) < share for share in (0, 0.001, 0.3, 1)}
    found, missed = median_selection.bracketed_medians(
        lambda tile: values[:, tile].copy(), PackedMasks.of(masks, count), list(masks)
    )
    assert not missed[:, :3].any()
    expected = np.array(plain_medians(values, masks))
    np.testing.assert_array_equal(found[~missed], expected[~missed])


def test_a_bracket_that_misses_is_made_good(monkeypatch):
    count = 30_000
    values = np.random.default_rng(0).normal(size=(2, count)).astype(np.float32)
    values[1, :500] += 50
    monkeypatch.setattr(medians, "_FEWEST_TO_BRACKET", 0)
    monkeypatch.setattr(median_selection, "_blocks", lambda _: [slice(0, 500)])
    sample = Sample.from_array("a", (Channel("A", "A"), Channel("B", "B")), values.T.copy())
    masks = {("all",): np.ones(count, bool)}
    found = medians.population_medians(
        sample, [Axis("A"), Axis("B")], None, PackedMasks.of(masks, count), list(masks)
    )
    np.testing.assert_array_equal(found, plain_medians(values, masks))
