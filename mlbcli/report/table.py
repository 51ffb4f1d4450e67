"""A table of text, and its forms in files. Users' labels and names stay text in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

UNDEFINED = "n/a"

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


@dataclass
class Table:
    """The first column names the rows; the others hold figures."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)


def to_markdown(table: Table) -> str:
    def text(value: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", value)

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line([":--", *["--:"] * (len(table.columns) - 1)])
    grid = [line(map(text, table.columns)), rule, *(line(map(text, row)) for row in table.rows)]
    heading = [f"### {text(table.title)}"] if table.title else []
    return "\n\n".join([*heading, "\n".join(grid), *map(text, table.notes)]) + "\n"


def to_latex(table: Table) -> str:
    """Needs the booktabs package."""

    def text(value: str) -> str:
        return "".join(_LATEX.get(character, character) for character in value)

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    caption = " ".join([f"{table.title}."] * bool(table.title) + table.notes)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            *[rf"\caption{{{text(caption)}}}"] * bool(caption),
            rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}",
            r"\toprule",
            line(table.columns),
            r"\midrule",
            *map(line, table.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )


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
