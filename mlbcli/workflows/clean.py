"""`mlb clean`: freeing disk space. What cannot be computed again is never deleted."""

from mlbcli.core.errors import MlbError
from mlbcli.core.progress import Reporter, counted, listed
from mlbcli.stages.catalogue import STAGES
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot


def clean(store: Store, stage: str, only_unused: bool, force: bool, reporter: Reporter) -> int:
    """Gives the bytes freed. `force` also deletes what was made from videos that are gone."""
    if stage not in STAGES:
        raise MlbError(f'"{stage}" has no files to clean. Use one of: {", ".join(STAGES)}.')
    store.indexed_clips()
    outputs = STAGES[stage](Snapshot(store))
    with store.owning(outputs.manifests[0]):
        in_use = {id(row) for group in outputs.groups() for row in group.rows.values()}
        kept, irreplaceable = [], 0
        for row in outputs.rows.values():
            is_in_use = id(row) in in_use and outputs.is_current(row)
            if outputs.is_imported(row) or (only_unused and is_in_use):
                kept.append(row)
            elif not force and outputs.is_usable(row) and not outputs.can_make_again(row):
                kept.append(row)
                irreplaceable += 1
        # Files go before their rows, as a full disk has no room for a new manifest until then.
        data, freed = (store.root / "data").resolve(), 0
        for file in (store.root / path for path in outputs.all_paths() - outputs.paths(kept)):
            if file.is_file() and file.resolve().is_relative_to(data):
                freed += file.stat().st_size
                file.unlink()
        if freed or len(kept) < len(outputs.rows):
            outputs.keep_only(kept)
    if irreplaceable:
        reporter.note(
            f"Kept the files of {counted(irreplaceable, 'clip')}, which may be the only copy, as "
            f"{listed(sorted(outputs.snapshot.lost), 3)} cannot be read. --force deletes them."
        )
    return freed
