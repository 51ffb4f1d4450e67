"""The three rules that divide clips into training, validation and test parts.

A split never depends on a label, on a run's seed or on which clips have features.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

from mlbcli.annotations.collection import TESTING, TRAINING, VALIDATION
from mlbcli.annotations.overlap import Coverage, by_video, chains, same_intervals, span
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind, Part, SplitRule
from mlbcli.core.options import fingerprint
from mlbcli.core.records import MODEL_LABELLED, Clip
from mlbcli.store.snapshot import Snapshot

SPLIT_SEED = 0
TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1

_PARTS = {TRAINING: Part.TRAIN, VALIDATION: Part.VALIDATION, TESTING: Part.TEST}
SUBSETS = {part: subset for subset, part in _PARTS.items()}

Parts = dict[Clip, Part]


@dataclass(frozen=True)
class Split:
    parts: Parts
    dropped: dict[Clip, str]

    def clips(self, part: Part) -> list[Clip]:
        return _in(self.parts, part)


def split_of(snapshot: Snapshot, clips: list[Clip], rule: SplitRule) -> Split:
    """Some of a workspace's clips, in their own order. Copies of a video are one video."""
    everything, merged = snapshot.clips, list(map(snapshot.merged, clips))
    negatives = (clip for clip in everything.values() if clip.kind == Kind.NEGATIVE)
    games = {snapshot.merged(c).video_id for c in negatives if MODEL_LABELLED not in c.flags}
    split = split_clips(merged, rule, games)
    return Split(
        {everything[clip.clip_id]: split.parts[clip] for clip in merged if clip in split.parts},
        {everything[clip.clip_id]: reason for clip, reason in split.dropped.items()},
    )


def split_clips(
    clips: list[Clip], rule: SplitRule, games_with_negatives: Iterable[str] = ()
) -> Split:
    """Split segmented clips, with or without negatives, or continuous clips."""
    checked = [clip for clip in clips if MODEL_LABELLED not in clip.flags]
    split = _split_checked(checked, rule, set(games_with_negatives))
    if len(checked) < len(clips):
        _add_model_labelled([clip for clip in clips if MODEL_LABELLED in clip.flags], rule, split)
    return split


def _split_checked(clips: list[Clip], rule: SplitRule, with_negatives: set[str]) -> Split:
    negatives = [clip for clip in clips if clip.kind == Kind.NEGATIVE]
    positives = [clip for clip in clips if clip.kind != Kind.NEGATIVE]
    dropped: dict[Clip, str] = {}
    if rule is SplitRule.RELEASED:
        parts = _stated_parts(positives)
        if Part.VALIDATION not in parts.values():
            _hold_out_validation(parts, [[clip] for clip in _in(parts, Part.TRAIN)])
        return Split(parts | _follow_nearest(negatives, parts, rule), dropped)

    stated = _stated_parts([c for c in positives if c.subset and rule is SplitRule.CLEAN])
    unstated = [clip for clip in positives if clip not in stated]
    # One video cannot be split, and need not be where there is a test part already.
    if len({clip.video_id for clip in unstated}) == 1 and Part.TEST in stated.values():
        parts = dict.fromkeys(unstated, Part.TRAIN) | stated
    else:
        parts = _parts_by_game(unstated, with_negatives) | stated
    _drop_leaks(parts, dropped)
    if stated and Part.VALIDATION not in stated.values():
        _hold_out_validation(parts, chains(_in(parts, Part.TRAIN)))

    if not negatives:
        return Split(parts, dropped)
    overlapping = Coverage(positives).touching(negatives)
    dropped |= dict.fromkeys(overlapping, "negatives that overlap a pitch")
    negative_parts = _follow_nearest([c for c in negatives if c not in dropped], parts, rule)
    _drop_leaks(negative_parts, dropped)
    return Split(parts | negative_parts, dropped)


def _add_model_labelled(clips: list[Clip], rule: SplitRule, split: Split) -> None:
    """A model's answers may be learnt from. They are never the truth, and move no other clip."""
    held_out = Coverage(clip for clip, part in split.parts.items() if part is not Part.TRAIN)
    placed = {(clip.video_id, span(clip)) for clip in split.parts}
    for clip in clips:
        goes_by_video = rule is SplitRule.GAME or not clip.subset
        is_held_out = clip.video_id in held_out.spans if goes_by_video else clip.subset != TRAINING
        if is_held_out or held_out.shared_s(clip):
            split.dropped[clip] = "model-labelled clips outside the training part"
        elif (place := (clip.video_id, span(clip))) in placed:
            split.dropped[clip] = "duplicates"
        else:
            split.parts[clip] = Part.TRAIN
            placed.add(place)


def _in(parts: Parts, part: Part) -> list[Clip]:
    return [clip for clip, assigned in parts.items() if assigned is part]


def _rank(name: str) -> str:
    return fingerprint(SPLIT_SEED, name)


def _stated_parts(clips: list[Clip]) -> Parts:
    if unstated := [clip for clip in clips if not clip.subset]:
        raise MlbError(
            f'The released split needs a subset for each clip, and "{unstated[0].clip_id}" has '
            "none. Use --split clean, which then splits by video."
        )
    return {clip: _PARTS[clip.subset] for clip in clips if clip.subset}


def _parts_by_game(clips: list[Clip], with_negatives: set[str]) -> Parts:
    games = sorted({clip.video_id for clip in clips}, key=_rank)
    if len(games) == 1:
        raise MlbError(
            f'All clips to be split by video are from "{games[0]}", or copies of it. Add another '
            "video, or give the clips a subset column and use --split clean."
        )
    tests = max(1, round(len(games) * TEST_SHARE))
    validations = max(1, round(len(games) * VALIDATION_SHARE)) if len(games) > 2 else 0
    places = [Part.TEST] * tests + [Part.VALIDATION] * validations
    places += [Part.TRAIN] * (len(games) - len(places))
    game_parts = {}
    # Each part first gets one game that has negatives.
    firsts = [part for part in (Part.TEST, Part.TRAIN, Part.VALIDATION) if part in places]
    for game, part in zip([game for game in games if game in with_negatives], firsts, strict=False):
        game_parts[game] = part
        places.remove(part)
    game_parts |= zip([game for game in games if game not in game_parts], places, strict=False)
    return {clip: game_parts[clip.video_id] for clip in clips}


def _hold_out_validation(parts: Parts, groups: list[list[Clip]]) -> None:
    """Move whole groups out of training, until a tenth of the training side is validation."""
    taken = len(_in(parts, Part.VALIDATION))
    wanted = round((taken + sum(map(len, groups))) * VALIDATION_SHARE)
    for group in sorted(groups, key=lambda group: _rank(group[0].clip_id)):
        if taken < wanted and taken + len(group) <= 2 * wanted:
            taken += len(group)
            parts |= dict.fromkeys(group, Part.VALIDATION)


def _drop_leaks(parts: Parts, dropped: dict[Clip, str]) -> None:
    def drop(clips: list[Clip], reason: str) -> None:
        for clip in clips:
            del parts[clip]
            dropped[clip] = reason

    for held_out, others in (
        (Part.TEST, (Part.TRAIN, Part.VALIDATION)),
        (Part.VALIDATION, (Part.TRAIN,)),
    ):
        coverage = Coverage(_in(parts, held_out))
        for other in others:
            drop(coverage.touching(_in(parts, other)), f"clips that overlap the {held_out} part")
    for copies in same_intervals(parts):
        drop(sorted(copies, key=lambda clip: clip.clip_id)[1:], "duplicates")


def _follow_nearest(negatives: list[Clip], parts: Parts, rule: SplitRule) -> Parts:
    """A negative with no subset of its own goes where the nearest pitch clip of its video went."""
    pitches = by_video(parts)
    followed = {}
    for clip in negatives:
        if clip.subset and rule is not SplitRule.GAME:
            followed[clip] = _PARTS[clip.subset]
        elif video := pitches.get(clip.video_id):
            after = bisect_left(video, clip.start_s, key=lambda pitch: pitch.start_s)
            gaps = {
                pitch: max(pitch.start_s - clip.end_s, clip.start_s - pitch.end_s)
                for pitch in video[max(after - 1, 0) : after + 1]
            }
            followed[clip] = parts[min(gaps, key=gaps.__getitem__)]
        else:
            followed[clip] = Part.TRAIN
    return followed
