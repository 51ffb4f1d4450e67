"""The cuts of a workspace. No other stage reads them."""

from dataclasses import dataclass

from mlbcli.core.records import OfClip, Output
from mlbcli.store.snapshot import Group, Outputs, Snapshot


@dataclass(frozen=True, kw_only=True)
class Cut(Output, OfClip):
    method: str | None = None
    frames: int = 0


class Cuts(Outputs[Cut]):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot, snapshot.store.manifest("cuts", Cut, "clip_id"))

    def groups(self) -> list[Group[Cut]]:
        return [Group("", "mlb cut", self.rows)]

    def files(self, row: Cut) -> list[Cut]:
        return [row]
