"""Every pitch of some games, from Retrosheet's event files."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from mlbcli.annotations.pitches import FOUL_TIP
from mlbcli.annotations.sheets import check_size, read_text
from mlbcli.core.errors import MlbError
from mlbcli.core.pinned import fetch_pinned

MIRROR_URL = (
    "https://raw.githubusercontent.com/droher/retrosheet-mirror/"
    "486fe1972b6e11da8a3a083b0a31b89adaf75c38/alldata/allpost/"
)
# The series that MLB-YouTube's games are from.
SHA256 = {
    "2017ALWC.EVE": "745a4ba4824cce41080799d7653eed29d9336fabaf6b0ed4b7e040e4ea7df822",
    "2017ALD1.EVE": "aa823e7f5e6e95c176640d7b4b1843d3cf99059abd4817e492af1247ffcac1e9",
    "2017ALD2.EVE": "863be09ff15e345209040b14b1ec7d5e36848fb2cc653ca57ddd6d7b8de4a4cb",
    "2017ALCS.EVE": "04d7a3c042250b8a615d9e8ee132298802b5779f2f51e945c3479c56e7588dc8",
    "2017WS.EVE": "c8766371d48306c5b4cc9e5a0b5d9a7b54ce2903b589d61645a6c4e1ade27754",
}
_SUFFIXES = (".eve", ".eva", ".evn")

# The marks of a pitch string, apart from pickoffs and the like.
_OUTCOMES = {
    **dict.fromkeys("BIP", "ball"),
    **dict.fromkeys("CK", "called strike"),
    **dict.fromkeys("SQ", "swinging strike"),
    **dict.fromkeys("FR", "foul"),
    **dict.fromkeys("XY", "in play"),
    **dict.fromkeys("LO", "foul bunt"),
    "T": FOUL_TIP,
    "M": "missed bunt",
    "H": "hit by pitch",
    # No pitch is thrown, but the release has a clip of each.
    "V": "intentional walk",
}
# V and A are a ball and a strike that were called with no pitch.
_BALLS, _STRIKES, _FOULS = "BIPV", "CKSQLOTMA", "FR"
_PITCHERS_POSITION = "1"


@dataclass(frozen=True)
class Pitch:
    """Its fields are those of `Clip`."""

    pitcher: str
    pitcher_id: str
    batter: str
    inning: int
    balls: int
    strikes: int
    outcome: str


def fetch_play_by_play(folder: Path) -> list[Path]:
    advice = "Or get the event files from Retrosheet, and run: mlb index --play-by-play FOLDER"
    return [fetch_pinned(MIRROR_URL + name, folder, sha, advice) for name, sha in SHA256.items()]


def event_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise MlbError(f"There is no file or folder {path}.")
    files = [f for f in path.iterdir() if f.suffix.lower() in _SUFFIXES and f.name[0] != "."]
    if not files:
        raise MlbError(f"{path} holds none of Retrosheet's event files, such as 2017WS.EVE.")
    return sorted(files)


def read_games(files: list[Path]) -> dict[str, list[Pitch]]:
    games: dict[str, _Game] = {}
    for file in files:
        check_size(file)
        game, records = None, csv.reader(read_text(file).splitlines())
        try:
            for kind, *fields in filter(None, records):
                if kind == "id":
                    game = games[fields[0]] = _Game()
                elif game and kind in ("start", "sub"):
                    game.enter(*fields[:5])
                elif game and kind == "play":
                    game.play(*fields[:6])
        except (csv.Error, TypeError, ValueError, LookupError) as error:
            raise MlbError(
                f"{file}, line {records.line_num}, is not a whole record of Retrosheet's, or names "
                "a player who is in no lineup. Get the file again."
            ) from error
        if game is None:
            raise MlbError(
                f'{file} is not one of Retrosheet\'s event files: it has no "id" record.'
            )
    return {game_id: game.pitches for game_id, game in games.items()}


class _Game:
    def __init__(self) -> None:
        self.pitches: list[Pitch] = []
        self.names: dict[str, str] = {}
        # By the side that bats against him.
        self.pitcher_ids: dict[str, str] = {}
        # Of the last play: its half inning, who batted unless he may be replaced, and its marks.
        self.half, self.batter_id, self.marks = ("", ""), "", ""

    def enter(self, player_id: str, name: str, side: str, _order: str, position: str) -> None:
        self.names[player_id] = name
        if position.strip() == _PITCHERS_POSITION:
            self.pitcher_ids[str(1 - int(side))] = player_id

    def play(
        self, inning: str, side: str, batter_id: str, _count: str, pitches: str, event: str
    ) -> None:
        """A plate appearance that a steal or a substitution interrupts repeats its pitches."""
        marks = re.sub("V+", "V", re.sub("[^A-Z]", "", pitches))
        goes_on = self.half == (inning, side) and self.batter_id in (batter_id, "")
        repeated = len(self.marks) if goes_on and marks.startswith(self.marks) else 0
        self.half, self.marks = (inning, side), marks
        self.batter_id = "" if event == "NP" else batter_id
        balls = strikes = 0
        for number, mark in enumerate(marks):
            if number >= repeated and mark in _OUTCOMES:
                pitcher_id = self.pitcher_ids[side]
                players = self.names[pitcher_id], pitcher_id, self.names[batter_id]
                self.pitches.append(Pitch(*players, int(inning), balls, strikes, _OUTCOMES[mark]))
            balls += mark in _BALLS
            strikes += mark in _STRIKES or (mark in _FOULS and strikes < 2)
