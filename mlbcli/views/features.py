"""The feature sets of a workspace, and which of their rows are current."""

import re
from collections import defaultdict
from functools import cache

from mlbcli.errors import MlbError
from mlbcli.records import DONE, Clip, Features, FeatureSet
from mlbcli.reporting import listed
from mlbcli.settings import Crop
from mlbcli.store.layout import Store
from mlbcli.views.origin import current_videos, origin


def set_name(backbone: str, stream: str, fps: float) -> str:
    return f"{backbone}-{stream}-{fps:g}"


class FeatureSets:
    def __init__(self, store: Store, clips: dict[str, Clip]) -> None:
        self.store, self.clips = store, clips
        self.videos = current_videos(store)
        self._origin = cache(
            lambda clip, computed: origin(clip, self.videos[clip.video_id] if computed else None)
        )
        self.sets = store.feature_sets.read()
        self.rows: dict[tuple[str, str], dict[str, Features]] = defaultdict(dict)
        for row in store.features.read().values():
            self.rows[row.name, row.set_fingerprint][row.clip_id] = row

    def named(self, name: str) -> FeatureSet:
        if name not in self.sets:
            raise MlbError(
                f'No features named "{name}" (have: {listed(sorted(self.sets))}). '
                f"Run: {self.command(name)}"
            )
        return self.sets[name]

    def command(self, name: str) -> str:
        """The command that makes or repairs a set."""
        made = re.fullmatch(r"(inception-v3|i3d|dinov2|timm/.+)-(rgb|flow)-([\d.]+)", name)
        known = self.sets.get(name)
        if not made or (known and not known.backbone):
            return f"mlb features --import DIR --name {name}"
        backbone, _, fps = made.groups()
        return f"mlb features --backbone {backbone} --fps {fps}" + " --crop whole" * bool(
            known and known.crop == Crop.WHOLE
        )

    def activate(self, feature_set: FeatureSet) -> str | None:
        """Point a name at these settings. Gives a note if it pointed at others."""
        known = self.sets.get(feature_set.name)
        self.sets[feature_set.name] = feature_set
        self.store.feature_sets.write(self.sets.values())
        if known is None or known.fingerprint == feature_set.fingerprint:
            return None
        changed = [key for key, value in vars(known).items() if value != getattr(feature_set, key)]
        return (
            f'"{known.name}" was made with another {" and ".join(changed[1:]) or "version"}. Those '
            "features stay on disk, unused until you ask for their settings again."
        )

    def origin(self, feature_set: FeatureSet, clip: Clip) -> str:
        return self._origin(clip, bool(feature_set.backbone))

    def all_rows(self, feature_set: FeatureSet) -> dict[str, Features]:
        return self.rows[feature_set.name, feature_set.fingerprint]

    def current(self, feature_set: FeatureSet) -> dict[str, Features]:
        """Finished rows whose clip is unchanged since they were made."""
        return {
            clip_id: row
            for clip_id, row in self.all_rows(feature_set).items()
            if row.status == DONE
            and clip_id in self.clips
            and row.origin == self.origin(feature_set, self.clips[clip_id])
        }
