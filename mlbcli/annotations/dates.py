"""One name for each day, however a spreadsheet wrote it."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from mlbcli.core.errors import MlbError

_FORMS = (
    *("%Y %m %d", "%m %d %Y", "%d %m %Y", "%m %d %y", "%d %m %y"),
    *("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)
# A date that has lost its format is its number of days since this one.
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def days_of(cells: set[str]) -> dict[str, str]:
    """As 2025-07-01, if the cells together show which number is the month, and else as typed."""
    typed = {cell: re.sub(r",?[ T]\d+:.*", "", cell) for cell in cells}
    readings = {day: _readings(day) for day in set(typed.values())}
    # A day such as 26/5/2025 fits only one order, which then holds for the others.
    orders = {min(own) for own in readings.values() if len(own) == 1} & {"%m", "%d"}
    days = {}
    for day, own in readings.items():
        if len(dates := {own[order] for order in own if order in orders} or set(own.values())) == 1:
            days[day] = dates.pop()
    # Left as typed, such a day could be a second name for one of the others.
    has_other_forms = any(own.keys() - {"%m", "%d"} for own in readings.values()) or len(orders) > 1
    if has_other_forms and (unclear := sorted(day for day in readings if day not in days)):
        raise MlbError(f'the date "{unclear[0]}" is unclear. Write dates as in 2025-07-01.')
    return {cell: days.get(day, day) for cell, day in typed.items()}


def _readings(day: str) -> dict[str, str]:
    """By what comes first in it, where it is all numbers."""
    if serial := re.fullmatch(r"(\d{5})([.,]\d+)?", day):
        return {"": (_SPREADSHEET_EPOCH + timedelta(int(serial[1]))).isoformat()}
    readings = {}
    for form in _FORMS:
        with suppress(ValueError):
            parsed = datetime.strptime(" ".join(re.findall(r"\w+", day)), form)
            readings[form[:2] if "%m" in form else ""] = parsed.date().isoformat()
    return readings
