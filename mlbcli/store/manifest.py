"""A typed table of rows, which loses no row to a kill.

Rewriting a Parquet file after every unit of work would cost more than many units do. New rows go
to a journal beside it, which readers apply and the writer folds in when it ends.
"""

import json
import types
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import msgspec
import pyarrow as pa

from mlbcli.store.files import draft_of
from mlbcli.store.migrations import migrate_rows
from mlbcli.store.parquet import damaged, read_table, write_table

_SCALARS = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def _arrow_type(hint: Any) -> pa.DataType:
    if isinstance(hint, types.UnionType):
        return _arrow_type(get_args(hint)[0])
    if get_origin(hint) is tuple:
        return pa.list_(_arrow_type(get_args(hint)[0]))
    return pa.string() if issubclass(hint, str) else _SCALARS[hint]


@dataclass(frozen=True)
class Manifest[Row]:
    path: Path
    row_type: type[Row]
    key: tuple[str, ...]

    @property
    def schema(self) -> pa.Schema:
        hints = get_type_hints(self.row_type)
        names = [*self.key, *(name for name in hints if name not in self.key)]
        return pa.schema([(name, _arrow_type(hints[name])) for name in names])

    @property
    def key_of(self) -> Callable[[Row], Any]:
        """A value if the key is one column, and otherwise a tuple."""
        return attrgetter(*self.key)

    @property
    def _journal(self) -> Path:
        return self.path.with_suffix(".journal")

    @property
    def is_being_written(self) -> bool:
        """Or was, by a command that was killed."""
        return self._journal.exists() or draft_of(self.path).exists()

    def read(self) -> dict[Any, Row]:
        # The journal comes first: if it is folded in meanwhile, its rows are merely read twice.
        try:
            *whole_lines, _torn = self._journal.read_bytes().split(b"\n")
        except FileNotFoundError:
            whole_lines = []
        # Arrow converts columns four times as fast as rows.
        columns = read_table(self.path).to_pydict() if self.path.exists() else {}
        stored = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        for line in whole_lines:
            with suppress(ValueError):  # A power cut can garble a line; its work is done again.
                stored += json.loads(line)
        try:
            migrate_rows(self.path.stem, stored)
            if stored and (lacking := set(self.schema.names).difference(stored[0])):
                raise KeyError(min(lacking))
            # It is not strict, as pandas saves whole numbers with gaps among them as floats.
            rows = msgspec.convert(stored, types.GenericAlias(list, self.row_type), strict=False)
        except KeyError as error:
            raise damaged(self.path, f'it has no column "{error.args[0]}"') from error
        except msgspec.ValidationError as error:
            raise damaged(self.path, error) from error
        return dict(zip(map(self.key_of, rows), rows, strict=True))

    def write(self, rows: Iterable[Row]) -> None:
        write_table(self.path, pa.Table.from_pylist([vars(row) for row in rows], self.schema))
        self._journal.unlink(missing_ok=True)

    def record(self, rows: Iterable[Row]) -> None:
        """Add or replace rows. The caller holds the stage's lock."""
        if fields := [vars(row) for row in rows]:
            with self._journal.open("a", encoding="ascii") as journal:
                journal.write(json.dumps(fields) + "\n")

    def fold(self) -> None:
        draft_of(self.path).unlink(missing_ok=True)
        if self._journal.exists():
            self.write(self.read().values())
