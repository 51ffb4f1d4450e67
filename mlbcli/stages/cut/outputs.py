"""The cuts of a workspace. No other stage reads them."""

from dataclasses import dataclass

from mlbcli.core.records import DONE, OfClip, Output
from mlbcli.store.snapshot import Group, Outputs, Snapshot

# Only the first can hold frames that its edit list hides. The second is a whole video's copy.
COPIED, REMUXED, REENCODED = "copy", "remux", "re-encode"


@dataclass(frozen=True, kw_only=True)
class Cut(Output, OfClip):
    method: str | None = None
    frames: int = 0


class Cuts(Outputs[Cut]):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot, snapshot.store.manifest("cuts", Cut, "clip_id"))

    def groups(self) -> list[Group[Cut]]:
        return [Group("", "mlb cut", self.rows)]

    def with_edit_lists(self) -> int:
        """How many current cuts are exact only in a reader that obeys their edit lists."""
        return sum(row.method == COPIED and self.state(row) == DONE for row in self.rows.values())

    def files(self, row: Cut) -> list[Cut]:
        return [row]
