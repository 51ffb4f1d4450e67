import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from mlbcli.models.heads.delivery import Bodies, TypicalDelivery
from mlbcli.video.pose.skeleton import from_pixels
from tests.support.people import delivery

LEFT_FOR_RIGHT = [0, 1, 5, 6, 7, 2, 3, 4, 11, 12, 13, 8, 9, 10, 15, 14, 17, 16]
LIFTS = np.random.default_rng(0).uniform(10, 30, 60)


def bodies(*clips, pitchers=None):
    features = pad_sequence([torch.from_numpy(clip) for clip in clips], batch_first=True)
    mask = features.any(2)
    return Bodies.of(features, mask, pitchers)


def left_handed(clip):
    return (clip.reshape(-1, 18, 3)[:, LEFT_FOR_RIGHT] * np.float32([-1, 1, 1])).reshape(-1, 54)


@pytest.fixture(scope="module")
def typical():
    clips = [delivery(lift, 50 + n % 9, seed=n) for n, lift in enumerate(LIFTS)]
    fitted = TypicalDelivery()
    fitted.fit([bodies(*clips[:32]), bodies(*clips[32:])])
    return fitted


def errors(typical, clips, lifts):
    """In frames. The first phase lies at some fixed distance from the lift."""
    reference = typical.starts(bodies(delivery(20, 55))).item() - 20
    return np.abs(typical.starts(bodies(*clips))[:, 0].numpy() - lifts - reference)


def test_new_clips_are_aligned_to_a_tenth_of_a_frame(typical):
    lifts = np.linspace(12, 17, 23)
    assert errors(typical, [delivery(lift, 45, seed=99) for lift in lifts], lifts).max() < 0.1


def test_a_left_hander_and_clips_that_miss_the_lift_or_the_throw_are_aligned(typical):
    clips = [left_handed(delivery(15.4, 45)), delivery(-3.3, 30), delivery(40.7, 46)]
    assert errors(typical, clips, [15.4, -3.3, 40.7]).max() < 0.3


def test_a_departure_shows_at_one_step_wherever_the_frames_fall(typical):
    for lift in (12, 18.5, 25.25):
        pair = bodies(delivery(lift, 50), delivery(lift, 50, elbow_out=8))
        plain, odd = typical.departures(pair, typical.starts(pair))
        # The right elbow's place across. Its cue comes 8 frames after the lift, which is step 24.
        change = (odd - plain)[:, 4]
        assert change.argmax() == pytest.approx(32, abs=1)
        assert change.max() > 0.5
        assert change[:27].abs().max() < 0.1


@pytest.mark.parametrize("every", [2, 5])
def test_a_mix_of_hands_departs_as_one_hand_does(every):
    clips = [delivery(lift, 50, elbow_out=n % 3 * 4, seed=n) for n, lift in enumerate(LIFTS)]
    mixed = [clip if n % every else left_handed(clip) for n, clip in enumerate(clips)]
    sizes = []
    for each in (bodies(*clips), bodies(*mixed)):
        (fitted := TypicalDelivery()).fit([each])
        # Which hand is taken as typical is a toss-up for an even mix, so compare sizes alone.
        sizes.append(fitted.departures(each, fitted.starts(each)).abs().mean(2))
    torch.testing.assert_close(*sizes, atol=0.03, rtol=0)


def test_padding_and_frames_without_the_pitcher_change_nothing(typical):
    short = delivery(14.6, 40)
    alone = bodies(short)
    together = bodies(np.vstack([short, np.zeros((9, 54), np.float32)]), delivery(30, 80))
    first, second = (
        typical.departures(each, typical.starts(each))[0] for each in (alone, together)
    )
    torch.testing.assert_close(first, second, atol=1e-3, rtol=0)
    assert first[:8].abs().max() == 0 < first[24].abs().max()


def test_a_pitcher_gets_his_own_delivery_and_with_few_clips_it_is_drawn_to_the_common_one():
    numbers = torch.tensor([1] * 40 + [2] * 18 + [3] * 2)
    clips = [
        delivery(lift, 50, elbow_out=20 * (number > 1), seed=n)
        for n, (lift, number) in enumerate(zip(LIFTS, numbers.tolist(), strict=True))
    ]
    (fitted := TypicalDelivery(3)).fit([bodies(*clips, pitchers=numbers)])
    # The right elbow's place across, 8 steps after the lift.
    common, _, many, few = fitted.centres.view(4, -1, 80)[:, 4 * 32, 4]
    assert common + 0.01 < few < many - 0.01
    as_each = bodies(*[delivery(20.3, 50, elbow_out=20)] * 2, pitchers=torch.tensor([0, 2]))
    unknown, known = fitted.departures(as_each, fitted.starts(as_each))[:, 32, 4]
    assert abs(known) < 0.6 < 0.9 < unknown


@pytest.mark.slow
def test_our_own_skeletons_of_real_video_align_to_openposes_typical_delivery(mlb, real_data):
    with np.load(real_data / "pitcher-poses" / "buehler.npz") as arrays:
        clips = [from_pixels(arrays[name][:, 0], (1280, 720)) for name in arrays.files[:64]]
    (fitted := TypicalDelivery()).fit([bodies(*(clip.reshape(-1, 54) for clip in clips))])
    labels = pd.read_csv(real_data / "pitches" / "labels.csv", index_col="file")
    names = ("darvish_at_phi_2.mp4", "skenes_v_mia_2.mp4")
    mlb.index_rows([{"clip_id": name, "video": real_data / "pitches" / name} for name in names])
    mlb("pose", "--workers", 1)
    for name in names:
        features = torch.from_numpy(np.asarray(mlb.workspace.features(name, "pose")))[None]
        start = fitted.starts(Bodies.of(features, features.any(2), fps=25)).item()
        # Buehler lets go about 0.75 s after the top of his lift, which is 2 s into the delivery.
        assert start / 12 + 2.75 == pytest.approx(labels.release_s[name], abs=0.15)
