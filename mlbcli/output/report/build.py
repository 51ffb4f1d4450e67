"""Putting the page together, within its size."""

from itertools import zip_longest
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mlbcli import __version__
from mlbcli.core.errors import MlbError
from mlbcli.core.progress import Reporter, clock
from mlbcli.experiments.evaluation import audit_of
from mlbcli.experiments.results import StreamGroup
from mlbcli.output.audit_tables import audit_tables
from mlbcli.output.report.charts import FILTER_PLOT_SHARE
from mlbcli.output.report.moments import Moments
from mlbcli.output.report.overview import overviews, ranked
from mlbcli.output.report.sections import make_section
from mlbcli.store.frames import StoredFrames
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot

# Thumbnails and tables take at most 6 MB more, which keeps the page under 20.
SECTIONS_BYTES = 12_000_000

_TEMPLATES = Environment(
    loader=PackageLoader("mlbcli.output.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"clock": clock, "filter_plot_share": FILTER_PLOT_SHARE}


def check_page_path(path: Path) -> None:
    """Only an earlier report may be replaced."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise MlbError(f"{path} must end in .html.")
    if path.exists():
        with path.open("rb") as file:
            if (start := file.read(500)) and b'name="generator" content="mlb ' not in start:
                raise MlbError(f"{path} exists, and is not a report. Choose another --output.")


def build_page(
    store: Store, groups: list[StreamGroup], errors: list[str], folder: Path, reporter: Reporter
) -> str:
    """`folder` is where the page will lie, which its links to local videos start from."""
    snapshot, by_task = Snapshot(store), ranked(groups)
    clips = snapshot.rows(store.clips)
    moments = Moments(StoredFrames(snapshot), clips, folder)
    sections = _sections(by_task, moments, reporter)
    anchors = {key: f"run-{number}" for number, key in enumerate(sections)}
    linked = [(table, [anchors.get(key or 0) for key in keys]) for table, keys in overviews(groups)]
    thumbnails = moments.thumbnails(reporter)
    return _TEMPLATES.get_template("page.html.jinja").render(
        name=store.root.name,
        version=__version__,
        synthetic=store.is_synthetic or any(each.runs[0].card.synthetic for each in groups),
        errors=errors,
        overviews=linked,
        audit=list(audit_tables(audit_of(snapshot))) if clips else [],
        sections=[sections[id(c)] for own in by_task.values() for c in own if id(c) in sections],
        without_section=len(groups) - len(sections),
        thumbnails=thumbnails,
        without_thumbnail=len(moments.numbers) - len(thumbnails),
    )


def _sections(
    by_task: dict[str, list[StreamGroup]], moments: Moments, reporter: Reporter
) -> dict[int, Markup]:
    """By each group's identity. Every task's best comes first, in case room runs out."""
    in_turn = [each for rank in zip_longest(*by_task.values()) for each in rank if each]
    template, room = _TEMPLATES.get_template("section.html.jinja"), SECTIONS_BYTES
    sections: dict[int, Markup] = {}
    with reporter.progress("report", len(in_turn), "runs") as advance:
        for number, group in enumerate(in_turn):
            section = make_section(f"run-{number}", group, moments)
            text = template.render(section=section, is_open=number < len(by_task))
            if (room := room - len(text.encode())) < 0:
                break
            sections[id(group)] = Markup(text)
            advance(1)
    return sections
