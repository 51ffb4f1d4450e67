import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from mlbcli.annotations.read import annotation_files, read_annotations
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Part, SplitRule
from mlbcli.core.records import Clip
from mlbcli.experiments.splits import split_clips


def random_clips(seed):
    chance, clips = random.Random(seed), []
    for number in range(300):
        start, is_negative = chance.randrange(1500) / 2, chance.random() < 0.4
        clips.append(
            Clip(
                clip_id=str(number),
                kind="negative" if is_negative else "segmented",
                video_id=f"game{chance.randrange(3 if is_negative else 6)}",
                start_s=start,
                end_s=start + (4 if is_negative else 7),
                subset=None if is_negative else chance.choice(["training"] * 4 + ["testing"]),
                labels=(chance.choice(["ball", "strike"]),),
                pitcher=None if is_negative else f"pitcher{int(start) // 100}",
            )
        )
    return clips


def split(clips, rule):
    return split_clips(clips, rule, {clip.video_id for clip in clips if clip.kind == "negative"})


def frames_in_two_parts(parts):
    owners = {}
    for clip, part in parts.items():
        frames = owners.setdefault(clip.video_id, np.zeros((3, 60 * 20_000), bool))
        frames[
            list(Part).index(part), int(np.ceil(clip.start_s * 60)) : int(np.ceil(clip.end_s * 60))
        ] = True
    return sum(int((frames.sum(axis=0) > 1).sum()) for frames in owners.values())


@pytest.fixture(scope="module")
def released(real_data):
    files = annotation_files([real_data / "annotations"])
    clips = read_annotations(files, lambda name, location: name).clips.values()
    return [c for c in clips if c.kind != "continuous"], [
        c for c in clips if c.kind == "continuous"
    ]


@pytest.mark.parametrize("rule", [SplitRule.CLEAN, SplitRule.GAME, SplitRule.PITCHER])
@pytest.mark.parametrize("seed", range(6))
def test_no_frame_is_in_two_parts(rule, seed):
    clips = random_clips(seed)
    made = split(clips, rule)
    assert frames_in_two_parts(made.parts) == 0
    assert set(made.parts.values()) == set(Part)
    assert Counter([*made.parts, *made.dropped]) == Counter(clips)


@pytest.mark.parametrize("rule", SplitRule)
def test_a_split_ignores_labels_and_the_order_of_rows(rule):
    clips = random_clips(0)
    others = [replace(clip, labels=("foul",)) for clip in reversed(clips)]
    first, second = (
        {c.clip_id: p for c, p in split(each, rule).parts.items()} for each in (clips, others)
    )
    assert first == second


def test_a_file_without_subsets_is_split_by_video():
    clips = [replace(clip, subset=None) for clip in random_clips(0)]
    assert split(clips, SplitRule.CLEAN).parts == split(clips, SplitRule.GAME).parts
    with pytest.raises(MlbError, match="needs a subset"):
        split(clips, SplitRule.RELEASED)
    with pytest.raises(MlbError, match="Add another video"):
        split([clip for clip in clips if clip.video_id == "game0"], SplitRule.CLEAN)


def test_the_clean_split_of_the_release(released):
    short, continuous = (split(clips, SplitRule.CLEAN) for clips in released)
    assert frames_in_two_parts(short.parts) == frames_in_two_parts(continuous.parts) == 0
    assert Counter(short.dropped.values())["clips that overlap the test part"] == 32
    assert sum(clip.kind == "negative" for clip in short.parts) == 813
    assert Counter(continuous.dropped.values()) == {"clips that overlap the test part": 547}
    assert len(continuous.clips(Part.TEST)) == 430
    tested = {(c.video_id, c.start_s) for c in released[0] if c.subset == "testing"}
    assert sorted((c.video_id, c.start_s) for c in short.clips(Part.TEST) if c.subset) == sorted(
        tested
    )


def test_the_game_split_of_the_release(released):
    made = split(released[0], SplitRule.GAME)
    games = {part: {clip.video_id for clip in made.clips(part)} for part in Part}
    assert [len(each) for each in games.values()] == [14, 2, 4]
    assert len(set().union(*games.values())) == 20
    assert {part for clip, part in made.parts.items() if clip.kind == "negative"} == set(Part)
    assert frames_in_two_parts(made.parts) == 0


def test_the_released_split_drops_nothing_and_leaks(released):
    made = split(released[0], SplitRule.RELEASED)
    assert len(made.parts) == 5846 + 2983
    assert sum(clip.kind == "segmented" for clip in made.clips(Part.TEST)) == 1181
    assert frames_in_two_parts(made.parts) > 0


def test_a_lone_new_video_joins_the_training_part():
    def clip(video_id, subset):
        return Clip(
            clip_id=video_id, kind="segmented", video_id=video_id, start_s=0, end_s=1, subset=subset
        )

    clips = [clip("a", "training"), clip("b", "testing"), clip("new", None)]
    assert split_clips(clips, SplitRule.CLEAN).parts[clips[2]] is Part.TRAIN


def test_validation_stays_a_tenth_when_videos_without_subsets_are_added():
    def clips(video_id, count, subset):
        return [
            Clip(
                clip_id=f"{video_id}{n}",
                kind="segmented",
                video_id=video_id,
                start_s=9 * n,
                end_s=9 * n + 7,
                subset=subset,
            )
            for n in range(count)
        ]

    stated = clips("a", 800, "training") + clips("b", 200, "testing")
    for videos in range(6):
        added = [clip for n in range(videos) for clip in clips(f"new{n}-", 1, None)]
        assert len(split(stated + added, SplitRule.CLEAN).clips(Part.VALIDATION)) == 80


@pytest.mark.parametrize("rule", SplitRule)
@pytest.mark.parametrize("seed", range(3))
def test_model_labelled_clips_are_only_trained_on_and_move_no_other(rule, seed):
    checked, chance = random_clips(seed), random.Random(seed)
    guessed = [
        replace(
            clip,
            clip_id=f"guess{clip.clip_id}",
            video_id=(video_id := f"game{chance.randrange(9)}"),
            game=video_id,
            subset=chance.choice([None, "training", "validation", "testing"]),
            flags=("model-labelled",),
        )
        for clip in random_clips(seed + 10)
    ]
    before = split(checked, rule).parts
    parts = split_clips(checked + guessed, rule, {"game0", "game1", "game2"}).parts
    assert {clip: part for clip, part in parts.items() if not clip.flags} == before
    assert {part for clip, part in parts.items() if clip.flags} == {Part.TRAIN}
    if rule is not SplitRule.RELEASED:
        assert frames_in_two_parts(parts) == 0
    if rule is SplitRule.GAME:
        assert len({(c.video_id, part) for c, part in parts.items()}) == len(
            {c.video_id for c in parts}
        )
