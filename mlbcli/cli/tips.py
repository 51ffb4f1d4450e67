"""The command that asks whether a pitcher gives his pitches away."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli.groups import command
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Format, Until
from mlbcli.core.options import Selection

commands = Typer()


@command(commands)
def tips(
    store: p.Workspace,
    reporter: p.Console,
    pitcher: Annotated[
        str | None, Option(metavar="NAME", help="Only this pitcher; his surname will do.")
    ] = None,
    until: Annotated[
        Until, Option(help="Look at nothing from the top of the leg lift, or from release, on.")
    ] = Until.LIFT,
    games: p.Games = None,
    as_json: p.Json = False,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="The picture; by default, previews/tips.png.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the --output file.")] = False,
) -> None:
    """Test whether a pitcher gives a pitch away before he throws it.

    It needs poses and pitch types, and no trained run.

    Example: mlb tips --pitcher Glasnow --until lift
    """
    from mlbcli.running.selection import select_clips
    from mlbcli.store.features import FeatureSets
    from mlbcli.store.snapshot import Snapshot

    if output:
        if output.suffix.lower() != ".png":
            raise MlbError(f"{output} must end in .png.")
        p.check_free(output, force)
    sets = FeatureSets(Snapshot(store))
    clips = select_clips(sets.snapshot.clips.values(), Selection(p.game_ids(games)))

    from mlbcli.cli.console import print_as
    from mlbcli.experiments.tips.pitchers import find_tips
    from mlbcli.output.tip_picture import write_tip_picture
    from mlbcli.output.tip_tables import tip_objects, tip_tables

    found, synthetic = find_tips(sets, clips, pitcher, until, reporter), store.is_synthetic
    print_as(
        Format.JSON if as_json else Format.TABLE,
        lambda: tip_tables(found, until, synthetic),
        lambda: tip_objects(found, until, synthetic),
    )
    write_tip_picture(found, picture := output or store.root / "previews" / "tips.png", synthetic)
    reporter.done(f"Wrote {picture}")
