"""Which column of a table holds what, by its header and, where that misleads, by its cells."""

import re
from collections.abc import Callable, Collection
from functools import cache

from mlbcli.annotations.pitches import is_type, outcome_name
from mlbcli.annotations.spelling import is_empty, letters
from mlbcli.core.errors import MlbError

_SECONDS = "(time)?(s|secs?|seconds|h*mmss)?"
# For each field, patterns for a header's letters. An earlier pattern wins over a later one.
_HEADERS = {
    "video": (
        "video|url",
        "videoid",
        "(video|clip)?(file(name|path)?|path)|(video|clip)name",
        "(video|clip|savant)?(link|url)|youtube(id|url|link)|ytid",
    ),
    "start": ("start(s|time)?", f"(clip|t|time)?(start|begin|from|onset){_SECONDS}"),
    "end": ("end(s|time)?", f"(clip|t|time)?(end|stop|finish|to|until){_SECONDS}"),
    "clip_id": ("clipid",),
    "play_id": ("playids?",),
    "subset": ("subset|split",),
    "labels": ("labels?", "class(es|name)?|activity|action"),
    "event": ("event(label|name|type|class)?",),
    "type": ("(pitch)?type", "pitchname|taggedpitchtype", "pitch"),
    "speed": (
        "speed(mph)?",
        "(release|rel|pitch|start)?(speed|velo|velocity)(mph|kmh|kph)?|mph|kmh|kph",
    ),
    "outcome": ("outcome", "(pitch)?(result|call)", "description"),
    "game": ("game", "gamepk", "game(id|name)"),
    "date": ("gamedate", "date"),
    "pitcher": ("pitchername", "pitcher", "pitcherid"),
    "pitcher_id": ("pitcherid", "pitcher"),
    "batter": ("battername", "batter", "batterid"),
    "player_name": ("playername",),
    "inning": ("inning",),
    "count": ("count",),
    "balls": ("balls",),
    "strikes": ("strikes",),
    "runners": ("runners(on(base)?)?",),
    "on_first": ("on1b",),
    "on_second": ("on2b",),
    "on_third": ("on3b",),
    "kind": ("kind",),
    "flags": ("flags",),
}
# Times in these units cannot be read, and must not be taken for the absence of times.
_OTHER_TIMES = "(start|begin|first|end|stop|last)(time)?(frame|ms|milli).*|frame(start|end)"


@cache
def fields_named(header: str) -> dict[str, int]:
    """The fields that a header may stand for, each with the rank of the pattern that it fits."""
    return {
        field: rank
        for field, patterns in _HEADERS.items()
        for rank, pattern in reversed(list(enumerate(patterns)))
        if re.fullmatch(pattern, letters(header))
    }


def find_columns(headers: list[str], columns: list[list[str]], skip: set[str]) -> dict[str, int]:
    """The place of each field's column, apart from the fields in `skip`."""
    places = {}
    for field in (field for field in _HEADERS if field not in skip):
        ranks = {
            place: rank
            for place, header in enumerate(headers)
            if (rank := fields_named(header).get(field)) is not None
            and _could_hold(field, header, columns[place])
        }
        if best := [place for place, rank in ranks.items() if rank == min(ranks.values())]:
            if any(columns[place] != columns[best[0]] for place in best):
                names = " and ".join(f'"{headers[place]}"' for place in best)
                raise MlbError(
                    f'there are two columns for "{field}": {names}. Remove or rename one.'
                )
            places[field] = best[0]
    if "start" not in places:
        for header in (each for each in headers if re.fullmatch(_OTHER_TIMES, letters(each))):
            raise MlbError(
                f'"{header}" is not in seconds. Give the columns start and end in those.'
            )
    return places


def _could_hold(field: str, header: str, cells: list[str]) -> bool:
    if field not in ("type", "outcome", "pitcher_id"):
        return True
    values = [cell for cell in cells if not is_empty(cell)]
    if field == "outcome":  # Savant's "Description" tells of the whole plate appearance.
        return mostly(outcome_name, values)
    if field == "pitcher_id":
        return letters(header) != "pitcher" or mostly(lambda value: value[0].isdigit(), values)
    if letters(header) == "pitch":  # It is as often the pitch's number.
        return mostly(is_type, values)
    # Statcast's "type" is ball, strike or in play.
    return letters(header) != "type" or not {value.upper() for value in values} <= set("BSX")


def mostly(test: Callable[[str], object], values: Collection[str]) -> bool:
    return 2 * sum(bool(test(value)) for value in values) > len(values)
