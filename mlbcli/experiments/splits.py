"""The rules that divide clips into training, validation and test parts.

A split never depends on a label, on a run's seed or on which clips have features.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from mlbcli.annotations.collection import TESTING, TRAINING, VALIDATION
from mlbcli.annotations.overlap import Coverage, by_video, chains, same_intervals, span
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind, Part, SplitRule
from mlbcli.core.options import Fold
from mlbcli.core.records import MODEL_LABELLED, Clip
from mlbcli.experiments.group_splits import VALIDATION_SHARE, Parts, group_of, parts_by_group, rank
from mlbcli.store.snapshot import Snapshot

_PARTS = {TRAINING: Part.TRAIN, VALIDATION: Part.VALIDATION, TESTING: Part.TEST}
SUBSETS = {part: subset for subset, part in _PARTS.items()}

_NO_PITCHER = "clips with no known pitcher"


@dataclass(frozen=True)
class Split:
    parts: Parts
    dropped: dict[Clip, str]

    def clips(self, part: Part) -> list[Clip]:
        return _in(self.parts, part)


def split_of(
    snapshot: Snapshot, clips: list[Clip], rule: SplitRule, fold: Fold | None = None
) -> Split:
    """Some of a workspace's clips, in their own order. Copies of a video are one video."""
    everything, merged = snapshot.clips, list(map(snapshot.merged, clips))
    negatives = (clip for clip in everything.values() if clip.kind == Kind.NEGATIVE)
    games = {snapshot.merged(c).game for c in negatives if MODEL_LABELLED not in c.flags}
    split = split_clips(merged, rule, games, fold)
    return Split(
        {everything[clip.clip_id]: split.parts[clip] for clip in merged if clip in split.parts},
        {everything[clip.clip_id]: reason for clip, reason in split.dropped.items()},
    )


def split_clips(
    clips: list[Clip],
    rule: SplitRule,
    games_with_negatives: Iterable[str] = (),
    fold: Fold | None = None,
) -> Split:
    """Split segmented clips, with or without negatives, or continuous clips."""
    if fold and rule is SplitRule.RELEASED:
        raise MlbError("Folds go by game or by pitcher, so --folds has no --split released.")
    rule = SplitRule.GAME if fold and rule is SplitRule.CLEAN else rule
    checked = [clip for clip in clips if MODEL_LABELLED not in clip.flags]
    split = _split_checked(checked, rule, set(games_with_negatives), fold)
    if len(checked) < len(clips):
        _add_model_labelled([clip for clip in clips if MODEL_LABELLED in clip.flags], rule, split)
    return split


def _split_checked(
    clips: list[Clip], rule: SplitRule, with_negatives: set[str], fold: Fold | None
) -> Split:
    negatives = [clip for clip in clips if clip.kind == Kind.NEGATIVE]
    positives = [clip for clip in clips if clip.kind != Kind.NEGATIVE]
    dropped: dict[Clip, str] = {}
    if rule is SplitRule.RELEASED:
        parts = _stated_parts(positives)
        if Part.VALIDATION not in parts.values():
            _hold_out_validation(parts, [[clip] for clip in _in(parts, Part.TRAIN)])
        return Split(parts | _follow_pitches(negatives, parts, rule, None), dropped)

    stated = _stated_parts([c for c in positives if c.subset and rule is SplitRule.CLEAN])
    if rule is SplitRule.PITCHER:
        dropped = dict.fromkeys((c for c in positives if not c.pitcher), _NO_PITCHER)
        if len(dropped) == len(positives):
            raise MlbError(
                "These clips name no pitcher. Give their table a pitcher column or, for the "
                "release's pitch clips, run: mlb index --play-by-play PATH"
            )
    unstated = [clip for clip in positives if clip not in stated and clip not in dropped]
    has_test_part = Part.TEST in stated.values()
    parts = parts_by_group(unstated, rule, with_negatives, has_test_part, fold) | stated
    if fold:
        _hold_out_validation(
            parts, list(_by_group(_in(parts, Part.TRAIN), rule).values()), fold.number
        )
    _drop_leaks(parts, dropped)
    # In a fold, no whole game may be small enough.
    if (stated or fold) and Part.VALIDATION not in (stated or parts).values():
        _hold_out_validation(parts, chains(_in(parts, Part.TRAIN)))

    if not negatives:
        return Split(parts, dropped)
    overlapping = Coverage(positives).touching(negatives)
    dropped |= dict.fromkeys(overlapping, "negatives that overlap a pitch")
    negative_parts = _follow_pitches([c for c in negatives if c not in dropped], parts, rule, fold)
    _drop_leaks(negative_parts, dropped)
    return Split(parts | negative_parts, dropped)


def _add_model_labelled(clips: list[Clip], rule: SplitRule, split: Split) -> None:
    """A model's answers may be learnt from. They are never the truth, and move no other clip."""
    held_out = Coverage(clip for clip, part in split.parts.items() if part is not Part.TRAIN)
    placed = {(clip.video_id, span(clip)) for clip in split.parts}
    groups = {
        None,
        *(group_of(c, rule) for c, part in split.parts.items() if part is not Part.TRAIN),
    }
    for clip in clips:
        if clip.subset and rule in (SplitRule.CLEAN, SplitRule.RELEASED):
            is_held_out = clip.subset != TRAINING
        else:
            is_unnamed = rule is not SplitRule.PITCHER and not clip.names_game
            is_held_out = group_of(clip, rule) in groups or (
                is_unnamed and clip.video_id in held_out.spans
            )
        if is_held_out or held_out.shared_s(clip):
            split.dropped[clip] = "model-labelled clips outside the training part"
        elif (place := (clip.video_id, span(clip))) in placed:
            split.dropped[clip] = "duplicates"
        else:
            split.parts[clip] = Part.TRAIN
            placed.add(place)


def _in(parts: Parts, part: Part) -> list[Clip]:
    return [clip for clip, assigned in parts.items() if assigned is part]


def _by_group(clips: Iterable[Clip], rule: SplitRule) -> dict[str | None, list[Clip]]:
    groups = defaultdict(list)
    for clip in sorted(clips, key=lambda clip: clip.clip_id):
        groups[group_of(clip, rule)].append(clip)
    return dict(groups)


def _stated_parts(clips: list[Clip]) -> Parts:
    if unstated := [clip for clip in clips if not clip.subset]:
        raise MlbError(
            f'The released split needs a subset for each clip, and "{unstated[0].clip_id}" has '
            "none. Use --split clean, which then splits by game."
        )
    return {clip: _PARTS[clip.subset] for clip in clips if clip.subset}


def _hold_out_validation(parts: Parts, groups: list[list[Clip]], deal: int = 0) -> None:
    """Move whole groups out of training, until a tenth of the training side is validation."""
    taken = len(_in(parts, Part.VALIDATION))
    wanted = round((taken + sum(map(len, groups))) * VALIDATION_SHARE)
    for group in sorted(groups, key=lambda group: rank(group[0].clip_id, deal)):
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


def _follow_pitches(
    negatives: list[Clip], parts: Parts, rule: SplitRule, fold: Fold | None
) -> Parts:
    """A negative with no subset goes with the nearest pitch clip, or else with its game's."""
    in_video, in_group, followed, alone = by_video(parts), _by_group(parts, rule), {}, []

    @cache
    def pitches_in(video_id: str, group: str | None) -> list[Clip]:
        return [c for c in in_video.get(video_id, ()) if group in (None, group_of(c, rule))]

    for clip in negatives:
        group = group_of(clip, rule)
        if clip.subset and rule in (SplitRule.CLEAN, SplitRule.RELEASED):
            followed[clip] = _PARTS[clip.subset]
        elif video := pitches_in(clip.video_id, None if group == clip.video_id else group):
            followed[clip] = parts[_nearest(clip, video)]
        elif others := in_group.get(group):
            followed[clip] = parts[others[int(rank(clip.clip_id), 16) % len(others)]]
        elif clip.is_whole_file and group:
            alone.append(clip)
        else:
            followed[clip] = Part.TRAIN
    return followed | parts_by_group(alone, rule, set(), has_test_part=True, fold=fold)


def _nearest(clip: Clip, pitches: list[Clip]) -> Clip:
    after = bisect_left(pitches, clip.start_s, key=lambda pitch: pitch.start_s)
    return min(
        pitches[max(after - 1, 0) : after + 1],
        key=lambda pitch: max(pitch.start_s - clip.end_s, clip.start_s - pitch.end_s),
    )
