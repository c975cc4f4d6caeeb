"""Puts lessons and links on the page: a panel beside the source, and two buttons in the bar."""

import time
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import panel as pn
import param
from bokeh.document import Document
from panel.custom import JSComponent

from fpviz.analysis import Settings
from fpviz.apps.dashboard.page import Page, open_tab
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.viewing import PLACED
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.teaching import links, markup
from fpviz.apps.dashboard.teaching.lesson_walk import Course
from fpviz.apps.dashboard.widgets.cards import contained
from fpviz.apps.dashboard.widgets.clickable import Actions, on_press
from fpviz.apps.dashboard.widgets.style import styled, stylesheet
from fpviz.apps.lessons.readings import spelt
from fpviz.errors import Error

# In a class, views wait while this many pages are on their way, for at most that many seconds.
_CROWD, _LONGEST_WAIT = 3, 3.0


class LessonPanel(JSComponent):
    parts = param.Dict({})  # HTML, from `markup.parts`.
    slider = param.Dict({})  # Its label, the text of its values, and the index of the one chosen.

    _esm = "lesson.js"


class Toolbar(JSComponent):
    gallery = param.String()  # HTML.
    showing = param.Boolean()  # The gallery is open when the page appears.
    query = param.String()
    notebook = param.String()  # The name under which a reload finds this tab's progress.

    _esm = "toolbar.js"


def open_teaching_tab(service: Service, document: Document, *, classroom: bool = False) -> None:
    """Follows the link that opened the tab. With none, a classroom opens on the gallery."""
    service.welcome()
    request = getattr(document.session_context, "request", None)
    fields = {
        name: value.decode(errors="replace") if isinstance(value := values[-1], bytes) else value
        for name, values in (request.arguments if request else {}).items()
    }
    extend = partial(_extend, service=service, fields=fields, classroom=classroom)
    # The views are the costliest part of a page, and others who are joining would wait for them.
    open_tab(service, document, extend, drawing=not classroom)


def open_visitor_tab() -> None:
    """For `panel serve`, which has no token: the samples and the lessons, within their bounds."""
    assert pn.state.curdoc is not None
    open_teaching_tab(_visitors_service(), pn.state.curdoc)


@cache
def _visitors_service() -> Service:
    return Service(None, Settings(), {}, trusted=False)


def _extend(page: Page, service: Service, fields: Mapping[str, str], classroom: bool) -> None:
    tab, course = page.tab, Course(page.tab, service.lessons)
    document = pn.state.curdoc
    service.arriving.add(tab)
    actions: Actions = {
        "open": course.pick,
        "predict": course.predict,
        "slide": course.slide,
        "repair": lambda item: course.show_repair(bool(item)),
    }
    panel = LessonPanel(**_styled("lesson", sizing_mode="stretch_height"))  # type: ignore[no-untyped-call]
    toolbar = Toolbar(notebook=course.notebook.name, **_styled("toolbar"))  # type: ignore[no-untyped-call]
    for component, holder in ((panel, page.aside), (toolbar, page.extras)):
        on_press(component, actions)
        holder.append(component)

    def draw_in_a_lull(deadline: float) -> None:
        is_crowded = len(service.arriving) >= _CROWD and time.monotonic() < deadline
        if is_crowded and not tab.viewing.drawing and document:
            document.add_timeout_callback(lambda: draw_in_a_lull(deadline), 600)
        else:
            contained(lambda: tab.viewing.param.update(drawing=True))

    def receive(event: Any) -> None:
        match event.data:
            case {"notebook": str(name)}:  # The page says this once it is up.
                contained(course.resume, name)
                service.arriving.discard(tab)
                draw_in_a_lull(time.monotonic() + _LONGEST_WAIT)

    toolbar.on_msg(receive)

    def show(*_: object) -> None:
        lesson = course.lesson
        page.aside.visible, page.inputs.visible = lesson is not None, lesson is None
        toolbar.gallery = markup.gallery(course)
        if lesson:
            about = lesson.about.slider
            values, index = [*map(spelt, about.values)], about.values.index(course.stop.value)
            slider = {"label": about.label, "values": values, "index": index}
            panel.param.update(parts=markup.parts(course, lesson), slider=slider)
        show_link()

    def show_link() -> None:
        toolbar.query = links.query_of(course, service)

    try:
        followed, refusal = links.follow(course, service, fields), None
    except Error as error:
        followed, refusal = False, error
    if classroom and not followed:
        course.pick(0)
        toolbar.showing = refusal is None
    tab.progress.error = refusal or tab.progress.error
    course.param.watch(show, "changed")
    follow(show_link, {tab.viewing: PLACED, tab.kernels: ["device"]})
    show()


def _styled(name: str, **options: Any) -> dict[str, Any]:
    return styled(name, **options) | {"stylesheets": [stylesheet("teaching.css")]}
