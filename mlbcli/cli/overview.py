"""The commands that look after a workspace."""

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

from typer import Argument, Context, Option

from mlbcli.cli import options as o


class Cleanable(StrEnum):
    CUT = "cut"
    EXTRACT = "extract"
    FEATURES = "features"
    POSE = "pose"


def audit(context: Context, as_json: o.Json = False) -> None:
    """Count the indexed clips, and find their repairs, duplicates and overlaps.

    Example: mlb audit --json
    """
    from mlbcli.annotations.audit import audit as find
    from mlbcli.cli.console import print_json, print_tables
    from mlbcli.output.audit_tables import audit_tables

    store = o.open_store(context)
    clips = list(store.indexed_clips().values())
    findings = find(clips, list(store.events.read().values()), list(store.captions.read().values()))
    print_json(findings) if as_json else print_tables(audit_tables(findings))


def status(context: Context, as_json: o.Json = False) -> None:
    """Show each stage's progress, the disk used and the next command.

    Example: mlb --root /data/mlb status
    """
    from mlbcli.cli.console import print_json, print_line, print_tables
    from mlbcli.core.progress import byte_size, counted
    from mlbcli.output.table import Table
    from mlbcli.workflows.status import status as stage

    found = stage(o.open_store(context))
    if as_json:
        print_json(asdict(found))
        return
    if not found.stages:
        print_line(f"Nothing is indexed in {found.root}.")
        print_line("Next: mlb run for the pinned release, or mlb run PATH for your own annotations")
        return
    rows = [
        [
            f"{s.stage} {s.name}".strip(),
            *(f"{n:,}" for n in (s.done, s.failed, s.stale, s.missing)),
            byte_size(s.bytes),
        ]
        for s in found.stages
    ]
    notes = [
        f"{s.stage} {s.name}".strip() + f", {count:,} failed: {error}"
        for s in found.stages
        for error, count in s.errors.items()
    ]
    if found.videos_in_parts:
        held = counted(found.videos_in_parts, "video")
        notes.append(f"Held in parts: {held}. mlb download fetches the rest.")
    columns = ["Stage", "Done", "Failed", "Stale", "Missing", "Disk"]
    print_tables(
        [
            Table(
                f"{found.root}: {found.clips:,} clips, {byte_size(found.bytes)}",
                columns,
                rows,
                notes,
            )
        ]
    )
    print_line(f"Next: {found.next}")


def clean(
    context: Context,
    stage: Annotated[Cleanable, Argument(help="The stage whose files to delete.")],
    unused: Annotated[
        bool, Option("--unused", help="Only files of changed clips and replaced settings.")
    ] = False,
) -> None:
    """Delete a stage's files, to free disk space.

    It never touches videos, runs or current imports.

    Example: mlb clean extract --unused
    """
    from mlbcli.cli.console import say
    from mlbcli.core.progress import byte_size
    from mlbcli.workflows.clean import clean_cuts, clean_features, clean_frames, clean_poses

    store = o.open_store(context)
    store.indexed_clips()
    cleaners = {
        Cleanable.CUT: clean_cuts,
        Cleanable.EXTRACT: clean_frames,
        Cleanable.FEATURES: clean_features,
        Cleanable.POSE: clean_poses,
    }
    say(f"Freed {byte_size(cleaners[stage](store, unused))}.", "green")
