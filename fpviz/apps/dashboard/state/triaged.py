"""A capture of several launches opens on a table of its kernels. Each row opens a launch."""

from collections.abc import Iterator
from dataclasses import replace

from fpviz.analysis import Settings
from fpviz.apps.dashboard.state.draft import Draft
from fpviz.monitor import Monitor
from fpviz.studies.request import Request
from fpviz.studies.triage import study
from fpviz.studies.triage.model import Triage
from fpviz.workload.captures import open_capture

TRIAGE = study.TRIAGE.offer.title
ALL_LAUNCHES = "0-"
_OF = " ▸ "


def wants_triage(draft: Draft) -> bool:
    if not draft.captured or draft.options.get("launches") is not None:
        return False
    capture = open_capture(draft.target, bool(draft.options.get("confined")))
    return len(capture.chosen(draft.options.get("kernel"), None).entries) > 1


def tables(draft: Draft, settings: Settings, monitor: Monitor) -> Iterator[Triage]:
    as_written = replace(settings, format=(), rounding=None)
    return study.TRIAGE.run(Request(draft.target, draft.options, as_written, monitor))


def capture_key(draft: Draft) -> str:
    """The key of the capture that a launch was opened from, or else its own."""
    return draft.key.partition(_OF)[0]


def launch_draft(capture: Draft, launches: str) -> Draft:
    key = f"{capture.key}{_OF}{capture.target.name}/{launches}"
    options = {**capture.options, "launches": launches}
    return Draft(key, capture.target, options=options, arithmetic=capture.arithmetic)
