"""Finding each clip of the release in the play-by-play.

The release names no game or player. But a video's clips, in time order, spell out its game's balls,
strikes and fouls, so the two sequences can be aligned.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.annotations.collection import RELEASED_LAYOUT
from mlbcli.annotations.overlap import by_video, same_intervals
from mlbcli.annotations.pitches import OUTCOME_LABELS
from mlbcli.annotations.retrosheet import Pitch
from mlbcli.core.names import Kind
from mlbcli.core.records import Clip

# A video is of the game that shares most runs of this many pitches with it. In the release, the
# right game shares at least 185, and a wrong one at most 5.
_RUN, _FEWEST_RUNS = 9, 15
# What a pair adds to an alignment. One that differs is kept only where its neighbours leave no
# other place for it.
_SAME, _MISLABELLED = 20, 1

Labels = frozenset[str]


def is_released_pitch(clip: Clip) -> bool:
    return clip.layout == RELEASED_LAYOUT and clip.kind == Kind.SEGMENTED


def as_released(clip: Clip) -> Clip:
    """Without what the play-by-play adds."""
    if clip.layout != RELEASED_LAYOUT or not clip.names_game:
        return clip
    added: dict[str, Any] = dict.fromkeys(field.name for field in fields(Pitch))
    return replace(clip, game=clip.video_id, **added)


def placed(clips: Iterable[Clip], games: dict[str, list[Pitch]]) -> list[Clip]:
    """The release's clips of each video that is one of these games."""
    outcomes = {
        game: [frozenset(OUTCOME_LABELS[pitch.outcome]) for pitch in pitches]
        for game, pitches in games.items()
    }
    runs, found = {game: _runs(own) for game, own in outcomes.items()}, []
    for own in by_video(c for c in clips if c.layout == RELEASED_LAYOUT).values():
        # The release repeats some clips, and each repeat is the same pitch.
        pitches = same_intervals(filter(is_released_pitch, own))
        labels = [frozenset(repeats[0].labels or ()) for repeats in pitches]
        shown = _runs(labels)
        ((game, shared),) = Counter({g: len(shown & runs[g]) for g in games}).most_common(1)
        if shared >= _FEWEST_RUNS:
            pitch_of = {
                clip: vars(games[game][thrown])
                for seen, thrown in _certain_pairs(labels, outcomes[game])
                for clip in pitches[seen]
            }
            found += [replace(as_released(c), game=game, **pitch_of.get(c, {})) for c in own]
    return found


def _runs(outcomes: list[Labels]) -> set[tuple[Labels, ...]]:
    return {tuple(outcomes[at : at + _RUN]) for at in range(len(outcomes) - _RUN + 1)}


def _certain_pairs(seen: list[Labels], thrown: list[Labels]) -> Iterator[tuple[int, int]]:
    """The clips and pitches that every best alignment pairs.

    If one of three balls in a row has no clip, nothing says which, so neither other is paired.
    """
    gains = np.array([[_SAME if a == b else _MISLABELLED for b in thrown] for a in seen])
    before, after = _best_totals(gains), _best_totals(gains[::-1, ::-1])[::-1, ::-1]
    best = before[-1, -1]
    may_pair = before[:-1, :-1] + gains + after[1:, 1:] == best
    may_skip = (before[:-1] + after[1:]).max(axis=1) == best
    for clip in np.flatnonzero((may_pair.sum(axis=1) == 1) & ~may_skip):
        yield int(clip), int(may_pair[clip].argmax())


def _best_totals(gains: NDArray[np.int_]) -> NDArray[np.int_]:
    """Needleman and Wunsch's table, for each number of first clips and of first pitches."""
    totals = np.zeros((len(gains) + 1, gains.shape[1] + 1), int)
    for clip, row in enumerate(gains):
        paired_or_not = np.maximum(totals[clip, :-1] + row, totals[clip, 1:])
        totals[clip + 1, 1:] = np.maximum.accumulate(paired_or_not)
    return totals
