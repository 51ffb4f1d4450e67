"""A table of text, and its forms in files. Users' labels and names stay text in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

UNDEFINED = "n/a"

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX["±"] = r"$\pm$"
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


@dataclass
class Table:
    """The first column names the rows; the others hold figures."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    # In a confusion matrix, the counts that each row's first figures show.
    confusion: list[list[int]] | None = None


def to_markdown(table: Table) -> str:
    def text(value: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", value)

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line([":--", *["--:"] * (len(table.columns) - 1)])
    grid = [line(map(text, table.columns)), rule, *(line(map(text, row)) for row in table.rows)]
    heading = [f"### {text(table.title)}"] if table.title else []
    return "\n\n".join([*heading, "\n".join(grid), *map(text, table.notes)]) + "\n"


def with_continuations(tables: Iterable[Table]) -> list[list[Table]]:
    """A table without a title goes on from the one before."""
    groups: list[list[Table]] = []
    for table in tables:
        if table.title or not groups:
            groups.append([])
        groups[-1].append(table)
    return groups


def to_latex(parts: list[Table]) -> str:
    """One float, so that the notes stay with the scores. It needs the booktabs package."""

    def text(value: str) -> str:
        return "".join(_LATEX.get(character, character) for character in value)

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    caption = " ".join([f"{parts[0].title}.", *(note for part in parts for note in part.notes)])
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{text(caption)}}}"]
    for part in parts:
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(part.columns) - 1)}}}", r"\toprule"]
        lines += [line(part.columns), r"\midrule", *map(line, part.rows), r"\bottomrule"]
        lines += [r"\end{tabular}", r"\par\medskip"]
    return "\n".join([*lines, r"\end{table}", ""])


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    csv.writer(output := io.StringIO(), lineterminator="\n").writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
            for cell in row
        ]
        for row in rows
    )
    return output.getvalue()
