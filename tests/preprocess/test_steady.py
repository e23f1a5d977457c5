"""Simulated runs with known faults and awkward clocks, and real runs."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mudflow
from mudflow.core.channels import parse_channel
from mudflow.core.parallel import limited_threads
from mudflow.core.sample import Sample
from mudflow.preprocess.steady import Steadiness, find_steadiness

NAMES = ("FSC-A", "SSC-A", "FITC-A", "PE-A", "APC-A", "Time")
EVENTS = 20_000


def run(events=EVENTS, seed=0):
    """100 seconds of steady flow."""
    random = np.random.default_rng(seed)
    signals = 1_000 * np.exp(random.normal(0, [0.25, 0.4, 1, 1.5, 2], (events, 5)))
    return np.column_stack([signals, np.sort(random.uniform(0, 100, events))]).astype(np.float32)


def found_in(values, names=NAMES):
    return find_steadiness(Sample.from_array("run", tuple(map(parse_channel, names)), values))


def during(values, start, stop):
    return (values[:, -1] >= start) & (values[:, -1] < stop)


def clogged(start=40, stop=50, **options):
    values = run(**options)
    values[(bad := during(values, start, stop)), :-1] *= 0.6
    return values, bad


def errors(values, bad, names=NAMES):
    return np.mean(found_in(values, names).keeps_rows(values) == bad)


@pytest.mark.parametrize("events", [400, 2_000, EVENTS])
def test_steady_runs_lose_nothing(events):
    assert [found_in(run(events, seed)) for seed in range(20)] == [Steadiness(5)] * 20


@pytest.mark.parametrize(("start", "stop"), [(0, 8), (40, 50), (30, 70), (85, 101)])
def test_a_clog_is_cut_where_it_is(start, stop):
    values, bad = clogged(start, stop)
    (stretch,) = found_in(values).unsteady
    assert (stretch.signal.name, stretch.change < 0) == ("FSC-A", True)
    assert (stretch.start, stretch.share) == pytest.approx((start / 100, bad.mean()), abs=0.01)
    assert errors(values, bad) < 0.01


def test_each_bubble_is_cut_and_a_lull_goes_with_its_neighbours():
    values = run()
    for start in (10, 50, 52.5, 80):
        values[during(values, start, start + 1.5), :-1] *= 0.3
    expected = [(10, 11.5), (50, 54), (80, 81.5)]
    assert np.array(found_in(values).gaps) == pytest.approx(np.array(expected), abs=0.7)


def test_a_drift_is_cut_from_where_it_began():
    values = run()
    values[:, :-1] *= 0.5 ** np.maximum((values[:, -1:] - 70) / 30, 0)
    assert found_in(values).gaps == ((pytest.approx(70, abs=1.5), np.inf),)


def test_a_run_that_never_settles_keeps_half_of_its_events():
    values = run()
    values[:, :-1] *= 0.1 ** (values[:, -1:] / 100)
    found = found_in(values)
    assert sum(each.share for each in found.unsteady) > 0.5
    assert found.keeps_rows(values).mean() >= 0.5


@pytest.mark.parametrize(("gain", "cut"), [(1.9, False), (6, True)])
def test_one_signal_alone_has_to_move_far(gain, cut):
    values = run()
    values[during(values, 40, 60), 2] *= gain
    assert bool(found_in(values).gaps) == cut


def test_a_fall_in_the_rate_is_cut():
    values = run()
    values = values[~during(values, 40, 60) | (np.arange(EVENTS) % 6 == 0)]
    (stretch,) = found_in(values).unsteady
    assert stretch.signal is None
    assert (stretch.start, stretch.stop, stretch.change) == pytest.approx(
        (0.4, 0.6, 0.17), abs=0.03
    )


def test_another_flow_rate_is_no_fault():
    values = run()
    values[:, -1] += 4 * np.maximum(values[:, -1] - 65, 0)
    assert not found_in(values).unsteady


def test_stamps_that_come_in_batches_are_no_fault():
    values, random = run(), np.random.default_rng(0)
    values[:, -1] = np.repeat(np.cumsum(random.lognormal(0, 0.7, EVENTS // 100)), 100)
    assert not found_in(values).unsteady


def test_the_order_of_the_rows_does_not_matter():
    values, bad = clogged()
    order = np.random.default_rng(0).permutation(EVENTS)
    assert errors(values[order], bad[order]) < 0.015


def test_a_coarse_clock_is_cut_between_its_ticks():
    values, _ = clogged()
    values[:, -1] //= 5
    assert found_in(values).gaps == ((7.5, 9.5),)


@pytest.mark.parametrize(("start", "stop"), [(20, 30), (55, 65), (92, 101), (0, 8)])
def test_a_clock_that_wraps_loses_the_same_stamps_on_each_lap(start, stop):
    values, bad = clogged(start, stop)
    values[:, -1] %= 60
    found = found_in(values)
    (stretch,) = found.unsteady
    assert (stretch.start, stretch.share) == pytest.approx((start / 100, bad.mean()), abs=0.01)
    kept = found.keeps_rows(values)
    assert kept[bad].mean() < 0.05
    assert kept.mean() > 0.78


def test_a_clock_that_wraps_often_cannot_cut():
    values, _ = clogged()
    values[:, -1] %= 4
    found = found_in(values)
    assert (len(found.unsteady), found.gaps) == (1, ())


def test_of_two_clocks_the_one_that_does_not_wrap_is_used():
    values, _ = clogged()
    values = np.column_stack([values[:, :-1], values[:, -1] % 4, values[:, -1] // 1])
    found = found_in(values, (*NAMES[:-1], "Time LSW", "Time MSW"))
    assert (found.clock, found.gaps) == (6, ((39.5, 49.5),))


def test_stray_stamps_and_gaps_change_nothing():
    values, bad = clogged()
    values[-1, -1], values[5::97, -1], values[7::89, 2] = 1e9, np.nan, np.nan
    (stretch,) = found_in(values).unsteady
    assert (stretch.start, stretch.stop) == pytest.approx((0.4, 0.5), abs=0.01)
    assert errors(values, bad) < 0.01


@pytest.mark.parametrize("clock", [0, np.nan])
def test_without_a_running_clock_nothing_is_checked(clock):
    values, _ = clogged()
    assert found_in(values[:, :-1], NAMES[:-1]) == Steadiness()
    values[:, -1] = clock
    assert found_in(values) == Steadiness()


@pytest.mark.parametrize("events", [0, 1, 300])
def test_a_tiny_tube_is_not_checked(events):
    assert found_in(clogged(events=events)[0]) == Steadiness()


def test_mass_channels_are_mostly_zero():
    names = (*(f"Nd{mass}Di" for mass in range(142, 172)), "Time")
    means, random = np.geomspace(0.002, 30, 30), np.random.default_rng(0)
    values = np.column_stack([random.poisson(means, (EVENTS, 30)), run()[:, -1]]).astype(np.float32)
    assert not found_in(values, names).unsteady
    bad = during(values, 40, 50)
    values[bad, :-1] = random.poisson(0.7 * means, (bad.sum(), 30))
    assert errors(values, bad, names) < 0.01


def test_broad_signals_that_all_move_a_little_are_a_fault():
    names = (*(f"Nd{mass}Di" for mass in range(142, 172)), "Time")
    signals = np.random.default_rng(0).lognormal(0, 2.5, (EVENTS, 30))
    values = np.column_stack([signals, run()[:, -1]]).astype(np.float32)
    values[(bad := during(values, 40, 50)), :-1] *= 0.7
    assert errors(values, bad, names) < 0.01


def test_a_long_run_is_never_held_and_threads_change_nothing():
    block, events = run(), 2_000_000

    def read_rows(start, stop):
        rows = block[np.arange(start, stop) % EVENTS]
        rows[:, -1] = np.arange(start, stop) / events * 100
        rows[during(rows, 40, 50), :-1] *= 0.6
        return rows

    sample = Sample("long", tuple(map(parse_channel, NAMES)), events, read_rows)
    with limited_threads(3):
        found = find_steadiness(sample)
    tracemalloc.start()
    with limited_threads(1):
        assert find_steadiness(sample) == found
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * events
    assert found.gaps == (pytest.approx((40, 50), abs=0.5),)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 3_000), st.sampled_from([0.01, 1, 9]), st.floats(3, 200), st.integers(0, 99))
def test_any_run_gives_ordered_gaps_that_leave_about_half(events, tick, lap, seed):
    values, random = run(events, seed), np.random.default_rng(seed)
    for start in random.uniform(0, 100, seed % 5):
        values[during(values, start, start + random.uniform(0, 40)), :-1] *= random.uniform(0, 3)
    values[:, -1] = values[:, -1] // tick * tick % lap
    found = found_in(values)
    assert (np.diff(np.ravel(found.gaps)) > 0).all()
    assert found.keeps_rows(values).sum() >= 0.45 * events
    assert all(0 <= each.start <= each.stop <= 1 for each in found.unsteady)


def test_real_runs(shared_data):
    def cut(path):
        sample = mudflow.read(path)
        return 1 - find_steadiness(sample).keeps_rows(sample.to_numpy()).mean()

    assert max(map(cut, sorted(shared_data.glob("studies/covid/*.fcs")))) < 0.02
    # Its flow stops three times, and its signals jump each time.
    assert cut(shared_data / "fcs" / "bc_cytoflex_s.fcs") > 0.1
