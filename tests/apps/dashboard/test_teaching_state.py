"""Lessons, links, the queue and the shared results, with no browser.

Kernels are really compiled. The analysis is a stand-in, whose error is 2⁻²⁴ / size for the kernel
as written.
"""

import os
import queue
import threading
import time
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest

from fpviz.analysis import Settings
from fpviz.analysis.measures.phrases import REMEDIES
from fpviz.apps.dashboard import Service
from fpviz.apps.dashboard.state import run
from fpviz.apps.dashboard.state.lesson_drafts import draft_of
from fpviz.apps.dashboard.state.menu import PASTED
from fpviz.apps.dashboard.state.run import Run
from fpviz.apps.dashboard.state.sharing import SharedRuns
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.turns import Busy, Turns
from fpviz.apps.dashboard.teaching import links, markup
from fpviz.apps.dashboard.teaching.lesson_walk import Course
from fpviz.apps.dashboard.views.outputs_view import OutputsView
from fpviz.apps.lessons import Stop
from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor
from fpviz.results.result import Finding
from tests.support.made_up_results import made_up_result
from tests.support.own_lesson import write_lesson

VARIANTS = {"as written": 1e-3, "double": 0.0}
HOSTILE = "<img src=x onerror=alert(1)> ![a](http://elsewhere.example/a) [b](javascript:alert(1))"


@pytest.fixture(autouse=True)
def engine(monkeypatch):
    engine = SimpleNamespace(ran=[], go=threading.Semaphore(1000), second_stage=lambda: None)

    def stages(workload, settings, monitor):
        size, result = workload.params.get("size"), made_up_result(errors=VARIANTS)
        if size:
            engine.ran.append(size)
            while not engine.go.acquire(timeout=0.01):
                monitor.raise_if_cancelled()
        error = 2.0**-24 / (size if workload.name == "step" else 1)
        output = result.outputs["y"].assign_attrs(relative_error=error, precision=24)
        about = replace(result.provenance, params=workload.params)
        result = replace(result, outputs={"y": output}, provenance=about)
        yield replace(result, variants=(), findings=())
        engine.second_stage()
        kinds = ("cancellation", "absorption")
        findings = (Finding(kind, f"It loses. {REMEDIES[kind]}", site=1) for kind in kinds)
        yield replace(result, findings=tuple(findings))

    monkeypatch.setattr(run, "stages", stages)
    return engine


@pytest.fixture
def serve(tmp_path):
    """Gives a function that opens tabs on a new server."""
    services = []

    def serve(*replacements, trusted=False):
        folder = write_lesson(tmp_path / str(len(services)), *replacements)
        service = Service(None, Settings(), {}, trusted=trusted, lesson_folders=[folder])
        services.append(service)

        def open_tab(query="lesson=tiny_step", wait=True):
            posted = queue.SimpleQueue()
            course = Course(Tab(service, posted.put), service.lessons)

            def settle(done=lambda: not course.tab.progress.running):
                while not done():
                    posted.get(timeout=60)()
                return course

            course.settle, course.link = settle, lambda: links.query_of(course, service)
            links.follow(course, service, dict(parse_qsl(query)))
            return settle() if wait else course

        open_tab.service, open_tab.folder = service, folder
        return open_tab

    yield serve
    for service in services:
        service.close()


def shown(course):
    return markup.parts(course.settle(), course.lesson)


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("It never happened.")


def test_a_lesson_from_prediction_to_repair(serve):
    course = serve()()
    assert "<b>24</b> of 24" in shown(course)["readout"] and not shown(course)["outcome"]
    course.predict(0)
    assert "slider to 0.0001" in shown(course)["outcome"]
    course.slide(2)
    assert (
        not course.numbers or not course.tab.progress.running
    )  # Never the last stop's, as this one's.
    assert "Not as you predicted" in shown(course)["outcome"]
    assert (
        "10 are right" in shown(course)["outcome"] and "About half ✓" in shown(course)["prediction"]
    )
    course.predict(1)
    assert course.notes["tiny_step"].prediction == "Nearly all"
    course.show_repair(True)
    assert "At 0.0001, it keeps 24 bits" in shown(course)["repair"]
    assert "expm1" in course.tab.kernels.draft.files["step_fixed.cl"].text
    assert "10 are right" in shown(course)["outcome"] and "done" in markup.gallery(course)
    for nonsense in (-1, 4):
        course.slide(nonsense)
    assert course.stop == Stop(0.0001, True)
    course.slide(1)
    course.settle().tab.choose("lesson:tiny_step")
    assert course.stop == Stop(0.0001) and "<b>10</b>" in shown(course)["readout"]


def test_an_edited_kernel_is_measured_but_is_not_the_lessons_answer(serve, engine):
    open_tab = serve(trusted=True)
    course, other = open_tab(), open_tab()
    tab = course.tab
    tab.kernels.edit(
        tab.kernels.draft.key, "step.cl", tab.kernels.draft.files["step.cl"].text + "// Mine.\n"
    )
    course.slide(2)
    assert "edited" in shown(course)["readout"] and "as it was" in shown(course)["outcome"]
    other.slide(2)
    assert (
        other.settle().tab.viewing.result is not tab.viewing.result
        and not other.tab.kernels.draft.edited
    )
    emulated = open_tab("lesson=tiny_step&at=0.0001&format=bf16")
    assert "emulated" in shown(emulated)["readout"] and "as it was" in shown(emulated)["outcome"]


def test_a_lessons_text_stays_text(serve):
    texts = ("A tiny step", "Interest", "This kernel", "Size of x", "How many", "None", "The sub")
    course = serve(*((old, HOSTILE) for old in (*texts, "never forms")))()
    course.slide(2)
    course.settle().show_repair(True)
    html = "".join([*shown(course).values(), markup.gallery(course)])
    assert html.count("&lt;img") >= 7 and "<img" not in html and 'href="javascript' not in html


def test_a_lesson_reads_only_its_own_folder(serve, caplog):
    open_tab = serve()
    (open_tab.folder.parent / "secret.cl").write_text("// Secret.")
    workload = open_tab.folder / "step.toml"
    workload.write_text(workload.read_text().replace("step.cl", "../secret.cl"))
    tab = open_tab().tab
    assert "server's log" in str(tab.progress.error) and "outside" in caplog.text
    assert not any("Secret" in file.text for file in tab.kernels.draft.files.values())


@pytest.mark.parametrize(
    "query",
    [
        "lesson=tiny_step&at=0.0001&repair=yes&view=Ranges&metric=absorbed&site=3",
        "sample=variance&set.n=32&set.offset=2.5&format=bf16&rounding=up&view=Ranges&site=0",
    ],
)
def test_a_link_restores_the_place_that_it_was_made_from(serve, query):
    course = serve()(query)
    tab = course.tab
    assert (
        course.link() == query
        and tab.viewing.view == "Ranges"
        and not (tab.progress.error or tab.kernels.stale)
    )
    assert tab.viewing.selected == int(query[-1])
    assert (
        tab.viewing.result.provenance.params.items() >= tab.kernels.draft.overrides.items() != set()
    )


@pytest.mark.parametrize(
    "query",
    [
        "sample=/etc/passwd",
        f"sample={PASTED}",
        "file=../kernel.cl",
        "lesson=nothing",
        "lesson=tiny_step&at=0.5",
        "sample=variance&set.n=2**5",
        "sample=variance&set.offset=inf",
        "sample=variance&set.source=1",
        "sample=variance&format=12%3Dfp16",
        "sample=variance&site=x",
        "sample=variance&by=colour",
        "sample=variance&budget=much",
        "sample=variance&set.n=" + "9" * 400,
    ],
)
def test_a_link_that_names_anything_else_is_refused_and_runs_nothing(query, tmp_path):
    service = Service(None, Settings(), {}, trusted=True)
    course = Course(Tab(service, lambda work: None), service.lessons)
    service.close()
    with pytest.raises(Error, match="The link"):
        links.follow(course, service, dict(parse_qsl(query)))
    assert not course.tab.progress.running and course.tab.kernels.draft is service.first


def test_a_link_restores_what_comes_in_later_stages_and_so_does_a_reload(serve, engine):
    query = (
        "sample=variance&places=12%3Dfp16&budget=0.01&metric=absorbed&site=1&finding=absorption"
        "&variant=double&by=line&rank=yes&filter=k&first=1&last=2"
    )
    seen = threading.Event()
    engine.second_stage = lambda: seen.wait(60)
    open_tab = serve(trusted=True)
    course = open_tab(query, wait=False)
    assert course.link() == query
    course.settle(lambda: course.tab.viewing.result)
    seen.set()
    reloaded = open_tab(course.settle().link())
    reloaded.tab.resume(course.tab.kernels.desk.name, return_there=True)
    for each in (course, reloaded.settle()):
        viewing = each.tab.viewing
        assert each.link() == query and each.tab.kernels.draft.arithmetic.places == "12=fp16"
        assert (viewing.variant.name, viewing.finding.kind) == ("double", "absorption")
        assert (viewing.arrangement.by, viewing.window) == ("line", (0, 1))


def test_a_link_restores_a_views_own_choices(serve):
    course = serve()("sample=variance&view=Outputs&show.index=5&show.plot=none")
    view = OutputsView(course.tab)
    assert view._index.value == "5" and "show.index=5" in course.link()
    view._index.value = "7"
    assert "show.index=7" in course.link() and "none" not in course.link()


def test_a_reload_keeps_a_lessons_progress(serve):
    open_tab = serve()
    course = open_tab()
    course.predict(0)
    course.slide(2)
    course.settle().slide(1)
    reloaded, stranger = (open_tab(course.settle().link()) for _ in range(2))
    reloaded.resume(course.notebook.name)
    stranger.resume("a guess")
    assert shown(reloaded) == shown(course) and not shown(stranger)["outcome"]
    assert "Not as you predicted" in shown(reloaded)["outcome"]


def test_a_lesson_keeps_its_repair_to_itself(serve):
    open_tab = serve()
    course = open_tab("lesson=tiny_step&at=0.01")
    assert not shown(course)["repair"]
    assert {each.message for each in course.tab.viewing.result.findings} == {"It loses."}
    course.slide(2)
    assert "Show the repair" in shown(course)["repair"]
    assert "Rewrite it" in open_tab("sample=variance").tab.viewing.result.findings[0].message


def test_the_head_start_makes_way_for_those_who_join(monkeypatch):
    monkeypatch.setattr(threading.Timer, "start", lambda timer: put_off.append(timer))
    shared, put_off, runs = SharedRuns(Turns()), [], iter(["not started"])
    shared.make_way()
    shared.prepare(runs)
    assert len(put_off) == 1 and list(runs) == ["not started"]


def test_a_link_carries_no_source_in_either_direction(serve):
    course = serve(trusted=True)("sample=variance&source=void&variance.cl=void&edit=void")
    assert not course.tab.kernels.draft.edited and course.link() == "sample=variance"
    course.tab.choose(PASTED)
    assert course.link() == ""


def test_a_visitors_link_keeps_within_the_bounds(serve):
    open_tab = serve()
    for field in ("places=12%3Dfp16", "budget=1", "rule=the+norm+alone"):
        with pytest.raises(Error, match="a visitor cannot"):
            open_tab(f"lesson=tiny_step&{field}")
    assert not open_tab("sample=variance&device=another").tab.progress.error
    tab = open_tab("sample=variance&set.n=100000").tab
    assert "outside the range" in str(tab.progress.error) and tab.viewing.result is None


def test_visitors_share_a_run_and_its_result_until_its_files_change(serve, engine):
    open_tab = serve()
    courses = [open_tab() for _ in range(3)]
    engine.go = threading.Semaphore(0)
    for course in courses:
        course.slide(1)
    courses[0].tab.progress.cancel()  # The first to ask leaves, and the others are still served.
    engine.go.release(100)
    results = [course.settle().tab.viewing.result for course in courses[1:]]
    late = open_tab("lesson=tiny_step&at=0.01").tab
    assert (
        results[0] is results[1] is late.viewing.result
        and engine.ran == [1, 0.01]
        and not late.kernels.stale
    )
    assert courses[0].settle().tab.kernels.stale and not courses[0].numbers
    os.utime(open_tab.folder / "step.cl", (0, 0))
    assert open_tab("lesson=tiny_step&at=0.01").tab.viewing.result is not late.viewing.result


def test_the_head_start_is_what_visitors_then_ask_for(serve, engine):
    open_tab = serve()
    service = open_tab.service
    service.lessons = {"tiny_step": service.lessons["tiny_step"]}
    service.prepare_lessons()
    wait_until(lambda: len(engine.ran) == 8)
    course = open_tab()
    for repaired in (False, True):
        course.settle().show_repair(repaired)
        for index in range(4):
            course.settle().slide(index)
    assert len(course.settle().notes["tiny_step"].seen) == len(engine.ran) == 8


def test_a_restless_visitor_holds_one_place_in_the_queue(serve, engine):
    open_tab = serve(("0.000001]", "2, 3, 4, 5, 6, 7, 8]"))
    first, second, restless, patient = (open_tab() for _ in range(4))
    engine.go = threading.Semaphore(0)
    for count, (course, index) in enumerate(((first, 3), (second, 4)), 2):
        course.slide(index)
        wait_until(lambda count=count: len(engine.ran) == count)
    restless.slide(5)
    patient.slide(6)
    wait_until(lambda: "queue" in patient.tab.progress._intake.run.status[0])
    for index in (7, 8, 9):
        restless.slide(index)
    wait_until(
        lambda: restless.tab.progress._intake.run.status[0] == "Waiting: number 2 in the queue"
    )
    engine.go.release()
    wait_until(lambda: len(engine.ran) >= 4)
    engine.go.release(100)
    assert restless.settle().numbers and engine.ran == [1, 2, 3, 5, 8]


def test_the_results_that_are_kept_are_bounded(serve, engine):
    lesson = serve().service.lessons["tiny_step"]

    def ask(shared, size):
        follower = shared.follow(Run(draft_of(lesson, Stop(size)).reread(), Settings()))
        wait_until(lambda: follower.finished)
        return follower.result

    one = ask(SharedRuns(Turns()), 9)
    shared = SharedRuns(Turns(), kept_bytes=int(2.5 * (one.tiles.nbytes + one.sites.nbytes)))
    for size in (1, 2, 1, 3, 1, 2):
        ask(shared, size)
    assert engine.ran == [9, 1, 2, 3, 2]


def test_a_full_queue_refuses():
    turns, waiting = Turns(working=1, waiting=1), Monitor()

    def while_it_waits(*_):
        with pytest.raises(Busy), turns.take(Monitor()):
            pass
        waiting.cancel()

    waiting.progress = while_it_waits
    with turns.take(Monitor()), pytest.raises(Cancelled), turns.take(waiting):
        pass
