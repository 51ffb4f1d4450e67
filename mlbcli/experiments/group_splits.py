"""Dealing whole games, or whole pitchers, into the three parts."""

from collections import defaultdict

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Part, SplitRule
from mlbcli.core.options import Fold, fingerprint
from mlbcli.core.progress import counted
from mlbcli.core.records import Clip

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1
# A few clips from one game and hundreds from another could leave a part with next to nothing. Such
# groups are dealt again, up to this many times, until each part has this share of the clips.
_DEALS = 50
_LEAST_SHARES = {Part.TRAIN: 0.5, Part.TEST: TEST_SHARE / 2}
# With fewer, an epoch would be chosen by luck, so they are trained on.
_FEWEST_VALIDATION_CLIPS = 5

Parts = dict[Clip, Part]


def rank(name: str, deal: int = 0) -> str:
    return fingerprint(deal, name)


def group_of(clip: Clip, rule: SplitRule) -> str | None:
    return clip.pitcher if rule is SplitRule.PITCHER else clip.game


def parts_by_group(
    clips: list[Clip],
    rule: SplitRule,
    with_negatives: set[str],
    has_test_part: bool,
    fold: Fold | None,
) -> Parts:
    """Files with no game are dealt apart from games, and those with no annotation apart again.

    Otherwise a few hundred of them could fill the test part, and leave it no game.
    """
    games, files, bare = pools = [defaultdict[str, list[Clip]](list) for _ in range(3)]
    for clip in clips:
        is_file = rule is not SplitRule.PITCHER and clip.is_whole_file and not clip.names_game
        pool = games if not is_file else files if clip.is_annotated else bare
        pool[group_of(clip, rule) or ""].append(clip)
    main = max(games, files, key=len) or bare
    if fold and 0 < len(main) < fold.of and not has_test_part:
        groups = counted(len(main), "pitcher" if rule is SplitRule.PITCHER else "game")
        raise MlbError(f"The clips are of {groups}, which is too few for {fold.of} folds.")
    # One group cannot be split, and need not be where there is a test part already.
    if len(main) == 1 and not has_test_part:
        raise MlbError(_lone_group(min(main), rule))
    parts: Parts = {}
    for pool in pools:
        if fold:
            dealt = dict.fromkeys(_tested_in(fold, pool), Part.TEST)
        else:
            dealt = _deal(pool, rule, with_negatives) if len(pool) > 1 else {}
        parts |= {clip: dealt.get(name, Part.TRAIN) for name, own in pool.items() for clip in own}
    return {clip: parts[clip] for clip in clips}


def _first_video(clips: list[Clip]) -> str:
    """It orders games in a way that giving them names does not change."""
    return min(clip.video_id for clip in clips)


def _tested_in(fold: Fold, groups: dict[str, list[Clip]]) -> list[str]:
    """From the largest down, each group goes to the fold that has the fewest clips."""
    sizes, tested = [0] * fold.of, []
    for name in sorted(
        groups, key=lambda name: (-len(groups[name]), rank(_first_video(groups[name])), name)
    ):
        sizes[lightest := sizes.index(min(sizes))] += len(groups[name])
        if lightest == fold.number - 1:
            tested.append(name)
    return tested


def _lone_group(name: str, rule: SplitRule) -> str:
    if rule is SplitRule.PITCHER:
        return f'All clips are of "{name}". Add another pitcher, or use --split game.'
    return (
        f'All clips to be split by game are from "{name}", or copies of it. Add another video '
        "or game, or give the clips a subset column and use --split clean."
    )


def _deal(
    groups: dict[str, list[Clip]], rule: SplitRule, with_negatives: set[str]
) -> dict[str, Part]:
    pairs = {(name, clip.video_id) for name, own in groups.items() for clip in own}
    if rule is not SplitRule.PITCHER and len(pairs) == len(groups) == len({v for _, v in pairs}):
        # Each is one video, and keeps its part when its game is given a name.
        in_order = sorted(groups, key=lambda name: rank(_first_video(groups[name])))
        return _in_turn(in_order, with_negatives)
    total = sum(map(len, groups.values()))

    def count(parts: dict[str, Part], wanted: Part) -> int:
        return sum(len(groups[name]) for name, part in parts.items() if part is wanted)

    def shortfall(parts: dict[str, Part]) -> float:
        return sum(
            max(least * total - count(parts, part), 0) for part, least in _LEAST_SHARES.items()
        )

    deals = []
    for deal in range(_DEALS):
        deals.append(_in_turn(sorted(groups, key=lambda name: rank(name, deal)), with_negatives))
        if not shortfall(deals[-1]):
            break
    best = min(deals, key=shortfall)
    if count(best, Part.VALIDATION) < _FEWEST_VALIDATION_CLIPS:
        return {name: part for name, part in best.items() if part is Part.TEST}
    return best


def _in_turn(names: list[str], with_negatives: set[str]) -> dict[str, Part]:
    tests = max(1, round(len(names) * TEST_SHARE))
    validations = max(1, round(len(names) * VALIDATION_SHARE)) if len(names) > 2 else 0
    places = [Part.TEST] * tests + [Part.VALIDATION] * validations
    places += [Part.TRAIN] * (len(names) - len(places))
    parts = {}
    # Each part first gets one game that has negatives.
    firsts = [part for part in (Part.TEST, Part.TRAIN, Part.VALIDATION) if part in places]
    for name, part in zip([name for name in names if name in with_negatives], firsts, strict=False):
        parts[name] = part
        places.remove(part)
    return parts | dict(zip([name for name in names if name not in parts], places, strict=True))
