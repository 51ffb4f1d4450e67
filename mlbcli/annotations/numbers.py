"""Numbers and times from a spreadsheet, whichever decimal mark it uses."""

import re

from mlbcli.core.errors import MlbError

_DECIMAL = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
# 1,234 and 1.234 are each a thousand in one locale and about one in another.
_COULD_BE_THOUSANDS = r"[1-9]\d{0,2}[.,]\d{3}"
_GROUPED = {".": r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", ",": r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?"}


class NumberReader:
    """Takes the decimal mark from the file's values that leave no doubt."""

    def __init__(self, cells: list[str], delimiter: str) -> None:
        self.marks = {
            last[0]
            for cell in cells
            if not re.fullmatch(_COULD_BE_THOUSANDS, cell)
            and (last := re.search(r"[.,](?=[^.,]*$)", cell))
        }
        if not self.marks and delimiter == ",":
            self.marks = {"."} if not any("," in cell for cell in cells) else set()

    def number(self, cell: str, column: str) -> float:
        text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", cell)
        if re.fullmatch(_COULD_BE_THOUSANDS, text) and len(self.marks) != 1:
            whole, fraction = re.split(r"[.,]", text)
            raise MlbError(
                f'the {column} "{cell}" could be {whole}{fraction} or {whole} and a fraction. '
                f"Write {whole}{fraction}, or {text}0 for the fraction."
            )
        for mark in self.marks:
            if re.fullmatch(_GROUPED[mark], text):
                text = text.replace("," if mark == "." else ".", "")
        if not re.fullmatch(_DECIMAL, text):
            raise MlbError(f'the {column} is "{cell}"; expected a number such as 62.5.')
        return float(text.replace(",", "."))

    def seconds(self, cell: str, column: str) -> float:
        if ":" not in cell:
            return self.number(re.sub(r"(?<=\d)\s*s$", "", cell), column)
        clock = re.fullmatch(
            r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d)(?:[.,](\d+))?", cell
        )
        if not clock:
            raise MlbError(f'the {column} is "{cell}"; expected seconds, M:SS or H:MM:SS.')
        hours, minutes, seconds, fraction = clock.groups("0")
        return float(f"{int(hours) * 3600 + int(minutes) * 60 + int(seconds)}.{fraction}")
