"""The feature sets of a workspace, and which of their rows are current."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.core.options import (
    DEFAULT_FPS,
    POSE,
    Crop,
    Kind,
    PoseModel,
    Posing,
    Stream,
    fingerprint,
)
from mlbcli.core.progress import listed
from mlbcli.core.records import DONE, Clip, Features, FeatureSet, Output
from mlbcli.store.files import is_intact
from mlbcli.store.layout import Store
from mlbcli.store.origin import current_videos, origin
from mlbcli.video.pose import POSE_VERSION, skeleton

IMPORTED_POSES = fingerprint(POSE, "imported")


def set_name(backbone: str, stream: str, fps: float) -> str:
    return f"{backbone}-{stream}-{fps:g}"


def pose_set(request: Posing | None) -> FeatureSet:
    """The set that these settings make; None stands for imported keypoints."""
    poses = FeatureSet(name=POSE, fingerprint=IMPORTED_POSES, width=skeleton.WIDTH, stream=POSE)
    if request is None:
        return poses
    revisions = [request.revision] if request.revision else []
    return replace(
        poses,
        fingerprint=fingerprint(request.model, request.fps, POSE_VERSION, *revisions),
        backbone=request.model.value,
        fps=request.fps,
        weights=request.revision,
    )


def posing_of(known: FeatureSet | None) -> Posing:
    """The settings that made a computed pose set; with no set, the defaults."""
    if known is None:
        return Posing()
    return Posing(PoseModel(known.backbone or ""), known.fps or 0, known.weights)


def _pose_command(known: FeatureSet | None) -> str:
    if known is None:
        return "mlb pose"
    if not known.backbone:
        return "mlb pose --import PATH"
    model = f" --model {known.backbone}" * (known.backbone != PoseModel.BLAZEPOSE)
    return f"mlb pose{model}" + f" --fps {known.fps:g}" * (known.fps != DEFAULT_FPS)


class FeatureSets:
    def __init__(self, store: Store, clips: dict[str, Clip]) -> None:
        self.store, self.clips = store, clips
        self.videos = current_videos(store)
        self._origin = cache(
            lambda clip, computed: origin(clip, self.videos[clip.video_id] if computed else None)
        )
        self.sets = store.feature_sets.read()
        self.rows: dict[tuple[str, str], dict[str, Features]] = defaultdict(dict)
        for row in (*store.features.read().values(), *store.poses.read().values()):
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
        if known.is_pose if known else name == POSE:
            return _pose_command(known)
        if not made or (known and not known.backbone):
            return f"mlb features --import DIR --name {name}"
        backbone, _, fps = made.groups()
        return f"mlb features --backbone {backbone} --fps {fps}"

    def crop_of(self, backbone: str, stream: Stream, fps: float) -> Crop:
        """The crop when none is named: the set's own, else its other stream's, else the default."""
        stored = (self.sets.get(set_name(backbone, each, fps)) for each in (stream, *Stream))
        return next((Crop(known.crop) for known in stored if known and known.crop), Crop.PITCH)

    def activate(self, feature_set: FeatureSet) -> str | None:
        """Point a name at these settings. Gives a note if it pointed at others."""
        with self.store.changing_feature_sets() as stored:
            known = stored.get(feature_set.name)
            self.sets[feature_set.name] = stored[feature_set.name] = feature_set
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

    def tried_row(self, feature_set: FeatureSet, clip: Clip) -> Features | None:
        """The clip's row, unless the clip has changed since it was made."""
        row = self.all_rows(feature_set).get(clip.clip_id)
        return row if row and row.origin == self.origin(feature_set, clip) else None

    def tried(self, feature_set: FeatureSet) -> dict[str, Features]:
        clips = (self.clips[key] for key in self.all_rows(feature_set) if key in self.clips)
        return {c.clip_id: row for c in clips if (row := self.tried_row(feature_set, c))}

    def current(self, feature_set: FeatureSet) -> dict[str, Features]:
        return {key: row for key, row in self.tried(feature_set).items() if row.status == DONE}

    @cached_property
    def _has_negatives(self) -> bool:
        return any(clip.kind == Kind.NEGATIVE for clip in self.clips.values())

    def needs_tail(self, feature_set: FeatureSet, clip: Clip) -> bool:
        return feature_set.sees_context and self._has_negatives and clip.kind != Kind.CONTINUOUS

    def finished(
        self, feature_set: FeatureSet, is_stored: Callable[[Path, Output], bool] = is_intact
    ) -> set[str]:
        """The clips that `mlb features` has nothing more to do for."""
        return {
            clip_id
            for clip_id, row in self.current(feature_set).items()
            if row.has_tail >= self.needs_tail(feature_set, self.clips[clip_id])
            and is_stored(self.store.root, row)
        }
