"""The command that puts trained runs to use."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from mlbcli.cli import keypoint_options as k
from mlbcli.cli import parameters as p
from mlbcli.cli import video_options as v
from mlbcli.cli.groups import command
from mlbcli.cli.video_options import Form
from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.options import Job

if TYPE_CHECKING:
    from mlbcli.workflows.predict.ensemble import Ensemble
    from mlbcli.workflows.predict.findings import Findings

commands = Typer()


@command(commands)
def predict(
    store: p.Workspace,
    reporter: p.Console,
    videos: Annotated[
        list[Path],
        Argument(
            metavar="VIDEO...",
            help="Clips or whole broadcasts; or keypoints, as for mlb pose --import.",
        ),
    ],
    runs: Annotated[
        list[str],
        Option("--run", metavar="RUN", help="A run's name or folder. Repeat it to combine runs."),
    ],
    form: Annotated[Form | None, Option("--format", help="By default, a table.")] = None,
    as_json: p.Json = False,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write to this .json, .csv or .vtt file.")
    ] = None,
    overlay: Annotated[
        Path | None, Option(metavar="FILE", help="Write an .mp4 with the labels drawn.")
    ] = None,
    clips: Annotated[
        Path | None, Option(metavar="DIR", help="Cut each pitch or event into this folder.")
    ] = None,
    start: v.Start = None,
    end: v.End = None,
    threshold: Annotated[
        float,
        Option(min=0, max=1, callback=p.a_number, metavar="P", help="The least score of a label."),
    ] = 0.5,
    weights: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="The backbone's weights, if the run was made with your own."),
    ] = None,
    heads: Annotated[
        list[str] | None,
        Option("--head", metavar="MODULE:CLASS", help="Import this head of your own, for a run."),
    ] = None,
    pitcher: Annotated[
        str | None, Option(metavar="NAME", help="Who throws, for a run on several pitchers' poses.")
    ] = None,
    fps: Annotated[float | None, p.FPS_OPTION] = None,
    frame_size: k.FrameSize = None,
    layout: k.JointOrder = None,
    rotate: k.Rotate = None,
    force: v.Force = False,
    workers: p.Workers = None,
    device: p.Device = "auto",
) -> None:
    """Run trained runs on any video, or on keypoints.

    A clip gives its scores, type and speed. A broadcast gives a log of its pitches, and with a
    detect run its events. --fps, --frame-size, --layout and --rotate describe keypoints.

    Example: mlb predict game.mp4 --run detect --run type --run speed --output log.csv
    """
    from mlbcli.experiments.runs import find_run

    form = v.chosen_form(
        Form.JSON if as_json else form, output, force, Form.JSON, Form.CSV, Form.VTT
    )
    videos = list(dict.fromkeys(videos))
    of_keypoints = [path for path in videos if k.holds_keypoints(path)]
    if of_keypoints and (overlay or clips or form is Form.VTT):
        raise MlbError(f"{of_keypoints[0]} is no video, so it has no --overlay, --clips or WebVTT.")
    if not of_keypoints and (fps or frame_size or layout or rotate is not None):
        raise MlbError("--fps, --frame-size, --layout and --rotate go with files of keypoints.")
    if of_keypoints and not fps:
        problem = "Keypoints do not say their rate, and a wrong one gives wrong answers."
        raise MlbError(f"{problem} Give that of {of_keypoints[0]} with --fps.")
    if len(videos) > 1 and form is Form.VTT:
        raise MlbError("WebVTT is for one video. Run the command once for each.")
    v.check_movies(videos, overlay, clips)
    start_s, end_s = v.times_s(start, end)
    folders = [find_run(store.root, name) for name in runs]

    from mlbcli.workflows.predict import keypoints, run
    from mlbcli.workflows.predict.ensemble import Ensemble
    from mlbcli.workflows.predict.videos import write_clips, write_overlay

    v.make_folders(clips, output, overlay)
    ensemble = Ensemble(folders, weights or [], device, reporter, heads or [], pitcher)
    if fps:
        keypoints.check_runs(ensemble, reporter)
        frame, degrees = k.frame_of(frame_size), k.degrees_of(rotate)
        described = keypoints.KeypointOptions(fps, frame, layout, degrees)
    job = Job(workers=workers, device=device)
    request, all_found, problems = run.PredictOptions(job, threshold, start_s, end_s), [], []
    for video in videos:
        try:
            if video in of_keypoints:
                all_found += keypoints.predict_keypoints(video, ensemble, request, described)
            else:
                all_found.append(run.predict(video, ensemble, request, reporter))
        except StopStage:
            raise
        except MlbError as error:
            problems.append(str(error))
    if not all_found:
        raise MlbError("\n".join(dict.fromkeys(problems)))
    _emit(all_found, ensemble, form, output)
    for found in all_found:
        problems += found.problems
        if clips:
            write_clips(found, clips, reporter)
        if overlay:
            write_overlay(found, overlay, reporter)
    for path in filter(None, (output, clips, overlay)):
        reporter.done(f"Wrote {path}")
    reporter.warn(problems)


def _emit(
    all_found: list["Findings"], ensemble: "Ensemble", form: Form, output: Path | None
) -> None:
    from mlbcli.cli.console import print_tables, to_json, write_text
    from mlbcli.output.table import to_csv
    from mlbcli.workflows.predict import text

    if form is Form.TABLE:
        print_tables(table for found in all_found for table in text.to_tables(found, ensemble))
    elif form is Form.JSON:
        write_text(to_json([text.to_object(found, ensemble) for found in all_found]), output)
    elif form is Form.CSV:
        write_text(to_csv(text.to_rows(all_found, ensemble)), output)
    else:
        write_text(text.to_webvtt(all_found[0]), output)
