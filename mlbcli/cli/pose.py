"""The command that finds skeletons."""

import re
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from mlbcli.cli import options as o
from mlbcli.core.errors import MlbError
from mlbcli.core.options import DEFAULT_FPS, PoseModel, Posing


def pose(
    context: Context,
    path: Annotated[
        Path | None,
        Option(
            "--import",
            metavar="PATH",
            help="Take keypoints from a folder of OpenPose folders or CLIP_ID.npy files, "
            "or an .npz.",
        ),
    ] = None,
    frame_size: Annotated[
        str | None,
        Option(
            metavar="WxH",
            help="The frame that imported keypoints are in; by default the video's, or 1280x720.",
        ),
    ] = None,
    preview: Annotated[
        str | None, Option(metavar="CLIP", help="Write a video of this clip's tracks.")
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="The preview; by default, in previews/.")
    ] = None,
    model: Annotated[
        PoseModel | None, Option(help="blazepose by default. vitpose is unverified.")
    ] = None,
    fps: Annotated[float | None, o.FPS_OPTION] = None,
    games: o.Games = None,
    task: o.ForTask = None,
    kinds: o.Kinds = None,
    limit: o.Limit = None,
    workers: o.Workers = None,
    force: o.Force = False,
    device: o.Device = "auto",
    cluster: o.Cluster = None,
) -> None:
    """Find or import the pitcher's skeleton in each pitch clip.

    The result is the feature set "pose", at 25 frames a second by default.

    Example: mlb pose --limit 20
    """
    from mlbcli.cli.console import ConsoleReporter, say
    from mlbcli.stages.pose.stage import find_poses, import_poses
    from mlbcli.video.pose.models import revision_of

    store, reporter = o.open_store(context), ConsoleReporter()
    job = o.make_job(games, kinds, limit, workers, force, device, cluster, task)
    if path and (model or fps or cluster or preview):
        raise MlbError(
            "--import takes finished keypoints: no --model, --fps, --cluster or --preview."
        )
    if (frame_size and not path) or (output and not preview):
        raise MlbError("--frame-size goes with --import, and --output with --preview.")
    chosen = model or PoseModel.BLAZEPOSE
    request = Posing(chosen, fps or DEFAULT_FPS, revision_of(chosen))
    if path:
        reporter.conclude(import_poses(store, job, reporter, path, _frame(frame_size)))
    elif preview:
        from mlbcli.stages.pose.preview import write_preview

        asked = request if model or fps else None
        say(f"Wrote {write_preview(store, job, reporter, asked, preview, output)}", "green")
    else:
        reporter.conclude(find_poses(store, job, reporter, request))


def _frame(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{0,4}) ?[xX×,] ?([1-9]\d{0,4})", text.strip())):  # noqa: RUF001
        raise MlbError(f'--frame-size is "{text}"; expected a width and height, as in 1280x720.')
    return float(match[1]), float(match[2])
