"""The timing loop, on contenders whose times are made up."""

from contextlib import contextmanager

import pytest

from fpviz import Cancelled, Monitor
from fpviz.runtime import timing
from fpviz.runtime.timing import Method, take_turns


def orders(method):
    seen = {}
    take_turns("abc", lambda each, number: seen.setdefault(number, []).append(each) or 0, method)
    return ["".join(order) for order in seen.values()]


def test_the_order_of_each_round():
    assert orders(Method(2)) == ["abc", "abc"]
    assert orders(Method(3, warm_up=True, order="rotating")) == ["abc", "bca", "cab", "abc"]
    shuffled = orders(Method(20, order="shuffled"))
    assert len(set(shuffled)) > 3 and all(sorted(order) == [*"abc"] for order in shuffled)
    assert take_turns([], None, Method(3, order="rotating")) == {}


@pytest.mark.parametrize(("each", "rounds"), [(0.01, 15), (0.25, 4), (0.3, 4), (50, 3)])
def test_the_limit_ends_whole_rounds_and_the_warm_up_costs_nothing(each, rounds):
    method = Method(15, fewest=3, seconds=2, warm_up=True)
    times = take_turns("ab", lambda _, number: each if number else 1000, method)
    assert times == {"a": [each] * rounds, "b": [each] * rounds}


def test_a_limit_by_the_wall_clock_ignores_the_times(monkeypatch):
    made = []
    monkeypatch.setattr(timing.time, "monotonic", lambda: len(made))
    method = Method(100, seconds=5, by_wall_clock=True)
    assert take_turns("a", lambda *run: made.append(run) or 99, method) == {"a": [99] * 5}


def test_one_that_fails_loses_its_times_and_is_not_run_again():
    answers = {"a": iter([1, None]), "b": iter([2, 3, 4])}
    assert take_turns("ab", lambda each, _: next(answers[each]), Method(3)) == {"b": [2, 3, 4]}


def test_neighbours_at_one_place_have_it_to_themselves():
    log = []

    @contextmanager
    def alone(each):
        log.append("(")
        yield
        log.append(")")

    method = Method(2, order="rotating")
    take_turns("abC", lambda each, _: log.append(each) or 1, method, place=str.isupper, alone=alone)
    assert "".join(log) == "(ab)(C)(b)(C)(a)"


def test_a_cancel_is_seen_before_the_next_run():
    monitor, made = Monitor(), []
    with pytest.raises(Cancelled):
        take_turns("ab", lambda each, _: made.append(each) or monitor.cancel(), Method(3), monitor)
    assert made == ["a"]
