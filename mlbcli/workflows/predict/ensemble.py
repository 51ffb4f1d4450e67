"""The runs that are asked about a video, checked before any work is done."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Encoding, Method
from mlbcli.core.pinned import user_cache
from mlbcli.core.progress import Reporter
from mlbcli.core.timeline import Timeline
from mlbcli.experiments.runs import RunFolder
from mlbcli.experiments.trained import TrainedRun
from mlbcli.models.backbones import catalogue
from mlbcli.models.heads.permission import matching_name


@dataclass(frozen=True)
class Member:
    run: TrainedRun
    method: Method
    # The backbone's file or folder; None for pose.
    weights: Path | None


class Ensemble:
    """Runs of one task are averaged, as two streams are."""

    def __init__(
        self,
        folders: list[RunFolder],
        weights: list[Path],
        device: str,
        reporter: Reporter,
        heads: Sequence[str] = (),
    ) -> None:
        """`heads` are the user's own, which the runs may import."""
        named = {folder: matching_name(folder.card.settings.head, heads) for folder in folders}
        if unused := [head for head in heads if head not in named.values()]:
            have = "; ".join(f'"{each.name}" has {each.card.settings.head}' for each in named)
            raise MlbError(f"No run has the head {unused[0]}: {have}. Mend --head.")
        self.members = [_member(f, head, weights, device, reporter) for f, head in named.items()]
        by_task = defaultdict(list)
        for member in self.members:
            by_task[member.run.task.name].append(member)
            if (first := by_task[member.run.task.name][0].run).classes != member.run.classes:
                raise MlbError(
                    f'"{first.name}" and "{member.run.name}" have different classes, so their '
                    "scores cannot be combined. Give one of them."
                )
        self.detectors = [member for member in self.members if member.run.task.per_step]
        self.for_clips = [member for member in self.members if not member.run.task.per_step]
        self.by_task = {name: own for name, own in by_task.items() if not own[0].run.task.per_step}
        if self.is_synthetic:
            reporter.note("SYNTHETIC: these runs learnt from drawings, and know no real broadcast.")

    @property
    def is_synthetic(self) -> bool:
        return any(member.run.card.synthetic for member in self.members)

    @property
    def clip_s(self) -> float:
        return max(member.run.card.timing.clip_s for member in self.for_clips)

    def check_rate(self, video: Path, timeline: Timeline) -> None:
        for member in self.members:
            if not timeline.can_give(fps := member.method.fps):
                raise MlbError(
                    f"{video.name} has {timeline.average_fps:.4g} frames a second, and "
                    f'"{member.run.name}" was trained at {fps:g} fps. '
                    "Use a better copy, or a run of a lower frame rate."
                )


def _member(
    folder: RunFolder, head: str | None, weights: list[Path], device: str, reporter: Reporter
) -> Member:
    run = TrainedRun(folder, device, head, reporter.note)
    features, timing = run.settings.features, run.card.timing
    try:
        method = features.method
    except ValueError as error:
        raise MlbError(f'The run.json of "{run.name}" is damaged: {error}.') from error
    if not method:
        raise MlbError(
            f'"{run.name}" was trained on the imported set "{features.name}", which mlb cannot '
            "compute for a video. Use a run on mlb's own features, or give yours to "
            "mlbcli.load_run(...).scores in Python."
        )
    if timing.is_assumed:
        reporter.note(
            f'"{run.name}" does not record its clips\' length, so {timing.clip_s:g} s is taken, as '
            "in the release. Train it again with --force to record it."
        )
    file = _own_weights(folder, method, weights) if isinstance(method, Encoding) else None
    return Member(run, method, file)


def _own_weights(folder: RunFolder, method: Encoding, offered: list[Path]) -> Path:
    """The very file or folder that the run's features were made with."""
    features = folder.card.settings.features
    backbone, stream = method.backbone, method.stream
    beside = folder.path.parent.parent / "data" / "weights"
    if catalogue.backbone_named(backbone).hf_name:
        kind = "folder"
        linked = [path for path in beside.glob(f"{features.weights}*") if path.is_dir()]
        known = [*(path for path in offered if not path.is_file()), *linked]
    else:
        kind = "file"
        stored = [file for file in sorted(beside.glob("*")) if file.is_file()]
        known = [*(path for path in offered if not path.is_dir()), *stored]
    for file in (*known, None):
        found = catalogue.find_weights(backbone, stream, file, user_cache())
        if found.sha256 == features.weights:
            return found.path
    raise MlbError(
        f'"{folder.name}" was trained with other {backbone} weights than the published ones: their '
        f"SHA-256 is {features.weights}. Give that {kind} with --weights."
    )
