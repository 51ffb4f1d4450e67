"""The names of pitch types and outcomes, as Statcast, Savant and people spell them."""

from mlbcli.annotations.spelling import class_name, letters

_TYPES = {
    "fastball": "FF FA FB 4-seam four-seam 4-seamer four-seamer 4-seam-fastball four-seam-fastball",
    "sinker": "SI FT 2-seam two-seam 2-seamer two-seamer 2-seam-fastball two-seam-fastball",
    "cutter": "FC cut-fastball",
    "slider": "SL",
    "sweeper": "ST",
    "slurve": "SV",
    "changeup": "CH change",
    "splitter": "FS split-finger split-finger-fastball",
    "forkball": "FO",
    "screwball": "SC",
    "curveball": "CU CS CB curve slow-curve",
    "knucklecurve": "KC knuckle-curveball",
    "knuckleball": "KN",
    "eephus": "EP",
    # Throws that were no attempt at a pitch, and pitches that were not classified.
    None: "PO IN AB UN pitchout intentional-ball automatic-ball unknown undefined",
}
_TYPE_OF = {
    letters(spelling): name
    for name, spellings in _TYPES.items()
    for spelling in (*spellings.split(), name or "")
}

FOUL_TIP = "foul tip"
_CONTACT = ("strike", "swing", "hit")
# Each outcome, with the labels that MLB-YouTube gives it.
OUTCOME_LABELS = {
    "ball": ("ball",),
    "intentional walk": ("ball",),
    "called strike": ("strike",),
    "swinging strike": ("strike", "swing"),
    "foul": (*_CONTACT, "foul"),
    FOUL_TIP: (*_CONTACT, "foul"),
    "in play": (*_CONTACT, "in play"),
    "foul bunt": ("strike", "foul"),
    "missed bunt": ("strike", "bunt"),
    "hit by pitch": ("ball", "hit by pitch"),
}
_OTHER_SPELLINGS = {
    "ball": "blocked-ball ball-in-dirt pitchout intent-ball",
    "swinging strike": "swinging-strike-blocked swinging-pitchout",
    "foul": "foul-pitchout foul-ball",
    "in play": (
        "hit-into-play hit-into-play-no-out hit-into-play-score in-play-outs in-play-no-out "
        "in-play-runs"
    ),
    "foul bunt": "bunt-foul-tip",
}
_OUTCOME_OF = {
    letters(spelling): name
    for name in OUTCOME_LABELS
    for spelling in (name, *_OTHER_SPELLINGS.get(name, "").split())
}


def is_type(text: str) -> bool:
    return letters(text) in _TYPE_OF


def type_name(text: str) -> str | None:
    """FF and 4-Seam Fastball are both "fastball". A type of the user's own stays as it is."""
    return _TYPE_OF[letters(text)] if is_type(text) else class_name(text)


def outcome_name(text: str) -> str | None:
    return _OUTCOME_OF.get(letters(text))
