import itertools

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mudflow.core.channels import parse_channel
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample
from mudflow.formats.read import find_files, read
from mudflow.preprocess.auto_scale import (
    ValueProfile,
    check_same_scale,
    choose_scales,
    profile_values,
)
from mudflow.preprocess.scales import Arcsinh, Linear, Logicle
from mudflow.preprocess.value_profile import Shape, on_other_scale

NAMES = ["FSC-A", "CD3", "CD4", "CD8", "CD19", "CD56"]
LOGICLE = Logicle(262144, 1, 4.5, 0)
FORMS = {
    "raw": lambda raw: raw,
    "arcsinh": lambda raw: np.vstack([raw[:1], np.arcsinh(raw[1:] / 150)]),
    "logicle": lambda raw: np.vstack([raw[:1] / 262144, LOGICLE.forward(raw[1:])]),
    "channels": lambda raw: np.rint(FORMS["logicle"](raw) * 1023).clip(0, 1023),
}


def tube(seed, positive=0.3, events=3000):
    """Simulated fluorescence, `(axes, events)`."""
    rng = np.random.default_rng(seed)
    shape = (5, events)
    stains = rng.normal(30, 50, shape) + (rng.random(shape) < positive) * rng.lognormal(
        9, 0.5, shape
    )
    return np.vstack([rng.normal(9e4, 2e4, events), stains]).astype(np.float32)


def ion_counts(seed, positive=0.3):
    rng = np.random.default_rng(seed)
    shape = (5, 3000)
    return rng.exponential(1.5, shape) * (rng.random(shape) < 0.5) + (
        rng.random(shape) < positive
    ) * rng.lognormal(5, 0.5, shape)


def as_sample(values, names=NAMES, name="tube"):
    return Sample.from_array(name, tuple(map(parse_channel, names)), values.T.copy())


def test_auto_scales_each_kind_of_channel():
    scatter, *stains = choose_scales([as_sample(tube(0))], NAMES, "auto")
    assert isinstance(scatter, Linear)
    assert 0.9 < scatter.forward(tube(0)[0]).max() <= 1
    assert all(isinstance(scale, Logicle) for scale in stains)
    assert 0 < stains[0].forward(np.float32([-50]))[0] < 0.2
    for names in (NAMES[1:], [f"Nd14{n}Di" for n in range(5)]):
        scales = choose_scales([as_sample(ion_counts(0), names)], names, "auto")
        assert [scale.cofactor for scale in scales] == [5] * 5


@pytest.mark.parametrize("form", ["arcsinh", "logicle", "channels"])
def test_transformed_values_are_left_alone(form):
    assert choose_scales([as_sample(FORMS[form](tube(0)))], NAMES, "auto")[1:] == (Linear(),) * 5


def test_choices():
    samples = [as_sample(tube(0))]
    assert choose_scales(samples, NAMES, "none") == (Linear(),) * 6
    scale = choose_scales(samples, NAMES, "arcsinh")[1]
    assert (type(scale), scale.cofactor) == (Arcsinh, 150)
    with pytest.raises(InputError, match="Choose from"):
        choose_scales(samples, NAMES, "log")
    with pytest.raises(InputError, match="other transformed values"):
        choose_scales([*samples, as_sample(FORMS["arcsinh"](tube(1)), name="other")], NAMES, "auto")


@pytest.mark.parametrize("axes", [slice(None), slice(1, None)])
@pytest.mark.parametrize(("trained", "new"), list(itertools.permutations(FORMS, 2)))
def test_another_scale_is_an_error(trained, new, axes):
    stored = msgspec.json.encode(profile_values(FORMS[trained](tube(0))[axes]))
    profile = msgspec.json.decode(stored, type=ValueProfile)
    with pytest.raises(InputError, match=r"new\.csv is on another scale"):
        check_same_scale(profile, FORMS[new](tube(1))[axes], "new.csv")


def differs(trained, new):
    return on_other_scale(Shape(profile_values(trained)), Shape(profile_values(new)))


def test_ion_counts_and_their_arcsinh():
    raw, unstained = ion_counts(0), ion_counts(1, positive=0)
    assert differs(raw, np.arcsinh(ion_counts(1) / 5))
    assert differs(np.arcsinh(ion_counts(1) / 5), raw)
    assert not differs(raw, unstained)
    assert not differs(np.arcsinh(raw / 5), np.arcsinh(unstained / 5))


@pytest.mark.parametrize("form", FORMS)
@given(
    seed=st.integers(1, 99),
    positive=st.sampled_from([0, 0.001, 0.05, 0.6, 1]),
    events=st.sampled_from([0, 1, 5, 40, 400, 3000]),
    gain=st.sampled_from([0, 1 / 3, 3, np.nan]),
    site=st.sampled_from([0.5, 1, 2]),
    first_axis=st.integers(0, 1),
)
def test_biology_and_drift_pass(form, seed, positive, events, gain, site, first_axis):
    new = tube(seed, positive, events) * site
    new[seed % 6] *= gain
    assert not differs(FORMS[form](tube(0))[first_axis:], FORMS[form](new)[first_axis:])


def test_no_alarm_between_samples_of_a_public_set(shared_data):
    for folder in [*shared_data.glob("benchmark/*/"), *shared_data.glob("studies/*/")]:
        samples = [read(file) for file in find_files([folder]) if file.suffix != ".wsp"]
        used = [channel.stained or channel.role == "scatter" for channel in samples[0].channels]
        shapes = [Shape(profile_values(s.read_rows(0, 10_000)[:, used].T)) for s in samples]
        assert not any(on_other_scale(*pair) for pair in itertools.product(shapes, shapes)), folder
        stains = [channel.detector for channel in samples[0].channels if channel.stained]
        expected = Linear if folder.parent.name == "benchmark" else Logicle
        assert set(map(type, choose_scales(samples, stains, "auto"))) == {expected}, folder
