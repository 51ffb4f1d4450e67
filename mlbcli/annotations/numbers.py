"""Numbers, times and speeds from a spreadsheet, whichever way it writes them."""

import re
from unicodedata import normalize

from mlbcli.annotations.spelling import letters
from mlbcli.core.errors import MlbError
from mlbcli.core.names import SpeedUnit, TimeForm

_DECIMAL = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
# 1,234 and 1.234 are each a thousand in one locale and about one in another.
_COULD_BE_THOUSANDS = r"[1-9]\d{0,2}[.,]\d{3}"
_GROUPED = {".": r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", ",": r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?"}
KM_PER_MILE = 1.609344
# No pitch has been measured at 106 mph, and most are over 110 km/h.
FASTEST_PITCH_MPH = 110
_DAY_S = 86_400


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
        text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", normalize("NFKC", cell))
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
            return self.number(re.sub(r"(?<=\d)\s*s(ec)?$", "", cell), column)
        # A spreadsheet shows 0:01:02 as 12:01:02 AM.
        if morning := re.fullmatch(r"(?i)(\d\d?)(:\d\d:[\d.,]+) ?AM", cell):
            cell = f"{int(morning[1]) % 12}{morning[2]}"
        clock = re.fullmatch(
            r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d)(?:[.,](\d+))?", cell
        )
        if not clock:
            raise MlbError(f'the {column} is "{cell}"; expected seconds, M:SS or H:MM:SS.')
        hours, minutes, seconds, fraction = clock.groups("0")
        return float(f"{int(hours) * 3600 + int(minutes) * 60 + int(seconds)}.{fraction}")

    def interval(self, start: str, end: str, form: TimeForm | None) -> tuple[float, float]:
        """Given a time such as 1:02, a spreadsheet may save 01:02:00, or its share of a day."""
        start_s, end_s = self.seconds(start, "start"), self.seconds(end, "end")
        # No clip is as short as a hundredth of a second, and no video lasts two days.
        is_in_days = end_s <= 2 and 0 < end_s - start_s < 0.01 and ":" not in start + end
        if form is TimeForm.DAYS or (is_in_days and form is not TimeForm.AS_TYPED):
            start_s, end_s = round(start_s * _DAY_S, 3), round(end_s * _DAY_S, 3)
        is_hours_and_minutes = not (start_s % 60 or end_s % 60) and (
            is_in_days or is_on_the_minute(start, end)
        )
        if is_in_days and form is None:
            option = TimeForm.MINUTES if is_hours_and_minutes else TimeForm.DAYS
            raise MlbError(
                f"the times {start} and {end} look like fractions of a day, as a spreadsheet "
                f"keeps clock times. Write seconds, or run: mlb index --times {option}"
            )
        if form is TimeForm.MINUTES and is_hours_and_minutes:
            return start_s / 60, end_s / 60
        return start_s, end_s

    def speed_mph(self, cell: str, unit: SpeedUnit | None) -> float:
        """A unit in the cell comes before `unit`."""
        if stated := re.search(r"(?i)\s*(mph|km/?h|kph)$", cell):
            cell, unit = cell[: stated.start()], speed_unit(stated[1])
        return in_mph(self.number(cell, "speed"), unit)


def speed_unit(text: str) -> SpeedUnit | None:
    """The unit that a header or a cell ends in."""
    units = {"mph": SpeedUnit.MPH, "kmh": SpeedUnit.KMH, "kph": SpeedUnit.KMH}
    return units.get(letters(text)[-3:])


def in_mph(speed: float, unit: SpeedUnit | None) -> float:
    if unit is None and FASTEST_PITCH_MPH < speed < 200:
        raise MlbError(
            f"the speed is {speed:g}, which no pitch reaches in mph. If the speeds are in km/h, "
            "run: mlb index --speed-unit km/h"
        )
    return round(speed / KM_PER_MILE, 2) if unit is SpeedUnit.KMH else speed


def is_on_the_minute(*times: str) -> bool:
    return all(re.fullmatch(r"(?i)\d+:\d\d:00( ?AM)?", time) for time in times)
