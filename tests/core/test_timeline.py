import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from mlbcli.core.errors import MlbError
from mlbcli.core.timeline import Timeline, frame_times, spread_steps, union

NTSC = Fraction(60000, 1001)


def timeline(rate, count):
    return Timeline(np.array([round(n / Fraction(rate) * 10**6) for n in range(count)]))


def test_the_documented_example():
    sampling = timeline(NTSC, 200).sampling(25)
    samples = sampling.between(1.0, 1.1)
    assert list(samples) == [25, 26, 27]
    assert sampling.frames[samples].tolist() == [60, 62, 65]


@pytest.mark.parametrize("seed", range(10))
def test_samples_show_the_nearest_frame_at_any_uneven_rate(seed):
    generator = np.random.default_rng(seed)
    times = np.concatenate([[0], generator.integers(5_000, 30_000, 300).cumsum()])
    sampling = Timeline(times).sampling(25)
    distances = np.abs(times - sampling.times[:, None])
    assert sampling.frames.tolist() == distances.argmin(axis=1).tolist()


def test_neighbouring_clips_share_no_sample_and_skip_none():
    sampling, chance = timeline(NTSC, 6000).sampling(25), random.Random(0)
    for _ in range(200):
        start, middle, end = (at / 100 for at in sorted(chance.sample(range(0, 9000, 6), 3)))
        owned = [*sampling.between(start, middle), *sampling.between(middle, end)]
        assert owned == [k for k in range(2500) if round(start * 100) <= 4 * k < round(end * 100)]


def test_three_hours_of_millisecond_stamps_do_not_drift():
    numbers = np.arange(650_000)
    stamps = np.rint(numbers * 1001 / 60).astype(np.int64) + 33
    times = frame_times(stamps, Fraction(1, 1000), Fraction(19001, 317))
    assert np.abs(times - numbers * 1001e6 / 60000).max() <= 0.5


def test_60_fps_takes_every_frame_of_a_5994_video_once():
    assert timeline(NTSC, 5000).sampling(60).frames.tolist() == list(range(5000))


def test_a_rate_well_above_the_source_is_refused():
    with pytest.raises(MlbError, match="has 30 frames a second, too few for --fps 60"):
        timeline(30, 100).sampling(60)


def test_a_clip_ends_with_the_video_at_about_its_end_or_its_files():
    whole = replace(timeline(30, 300), stated_end=12_345_000)
    for end_s in (10, 10.06, 10.1, 12.3, 12.35):
        assert whole.frames_between(9, end_s) == range(270, 300)
        assert whole.sampling(25).between(9, end_s) == range(225, 250)
    for span in ((9, 10.2), (9, 11.5), (9, 13), (10.5, 12.345)):
        with pytest.raises(MlbError, match=r"frames end at 10\.00 s"):
            whole.frames_between(*span)


def test_a_pause_shows_its_last_picture_unless_it_is_damage():
    paused = Timeline(np.delete(timeline(25, 250).times, slice(100, 150)))
    assert paused.sampling(25).frames[98:152].tolist() == [98, *[99] * 51, 100, 101]
    assert paused.sampling(25).times.tolist() == timeline(25, 250).times.tolist()
    assert paused.sampling(5).frames[19:31].tolist() == [95, *[99] * 10, 100]
    assert paused.frames_between(4.5, 5) == range(99, 100)
    holed = paused.with_damage([range(100, 100)])
    assert len(holed.frames_between(3, 4)) == len(holed.frames_between(6, 7)) == 25
    with pytest.raises(MlbError, match=r"no whole frames between 4\.00 and 6\.00 s"):
        holed.sampling(10).between(3, 5)


@pytest.mark.parametrize("seed", range(20))
def test_a_union_covers_the_same_numbers_in_separate_ranges(seed):
    chance = random.Random(seed)
    ranges = [
        range(start := chance.randrange(200), start + chance.randrange(15)) for _ in range(25)
    ]
    merged = union(ranges)
    assert [n for part in merged for n in part] == sorted(set().union(*ranges))
    assert all(part.stop not in other for part in merged for other in merged)


def test_spread_steps_are_the_middles_of_equal_parts():
    assert spread_steps(10, 12, 4).tolist() == [10.25, 10.75, 11.25, 11.75]
