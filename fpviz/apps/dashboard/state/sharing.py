"""Analyses of unedited kernels, made once for all the tabs that ask."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace

from fpviz.apps.dashboard.state.lesson_drafts import as_shown
from fpviz.apps.dashboard.state.run import Run
from fpviz.apps.dashboard.state.turns import Turns
from fpviz.errors import Cancelled

KEPT_BYTES = 512 * 2**20
LULL_SECONDS = 3
# What a tab reads from a run that has ended.
_OUTCOME = ("devices", "device", "notice", "result", "error")


class Follower(Run):
    """A tab's part in a shared run. It gets no early stages: each would redraw every tab."""

    def __init__(self, asked: Run, leave: Callable[["Follower"], None]) -> None:
        super().__init__(asked.submitted, asked.settings)
        self._leave = leave

    def conclude(self, leader: Run) -> None:
        self.draft = replace(leader.draft, overrides=self.submitted.overrides)
        for name in _OUTCOME:
            setattr(self, name, getattr(leader, name))
        self.finished = True
        self.listener()

    def cancel(self) -> None:
        self._leave(self)
        if not self.finished:
            self.error, self.finished = Cancelled("Cancelled."), True
            self.listener()


@dataclass
class _Shared:
    leader: Run
    followers: list[Follower] = field(default_factory=list)
    ended: bool = False  # The leader finishes a moment before its result is fit to share.
    size: int = 0  # In bytes, once it has ended.


class SharedRuns:
    """Any thread may call it. When it is full, what was asked for longest ago goes."""

    def __init__(self, turns: Turns, kept_bytes: int = KEPT_BYTES) -> None:
        self._turns, self._kept_bytes = turns, kept_bytes
        self._runs: dict[Hashable, _Shared] = {}
        self._asked_as: dict[str | None, str | None] = {}  # A device's key → its first name here.
        self._lock = threading.RLock()
        self._closed = False
        self._lull = 0.0  # When work that nobody waits for may go on.

    def follow(self, run: Run) -> Follower:
        """`run` is started only if no other with the same inputs is kept or under way."""
        with self._lock:
            key = self._key(run)
            shared = self._runs[key] = self._runs.pop(key, _Shared(run))
            follower = Follower(run, lambda follower: self._leave(key, shared, follower))
            if shared.ended:
                follower.conclude(shared.leader)
                return follower
            follower.status = shared.leader.status
            shared.followers.append(follower)
            if shared.leader is run:
                run.timed = False  # Times that were taken beside a class's other runs mean nothing.
                run.listener = lambda: self._report(key, shared)
                run.start(self._turns)
            return follower

    def prepare(self, runs: Iterator[Run]) -> None:
        """Makes them one after another, so that they take one place in the queue."""
        with self._lock:
            if (wait := self._lull - time.monotonic()) > 0:
                later = threading.Timer(wait, self.prepare, [runs])
                later.daemon = True
                later.start()
                return
            followers = (self.follow(run) for run in runs if not self._closed)
            if busy := next((each for each in followers if not each.finished), None):
                busy.listener = lambda: self.prepare(runs) if busy.finished else None

    def make_way(self) -> None:
        """Holds `prepare` back for a while."""
        self._lull = time.monotonic() + LULL_SECONDS

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for shared in self._runs.values():
                shared.leader.cancel()

    def _key(self, run: Run) -> Hashable:
        draft, device = run.submitted, run.settings.device
        settings = replace(run.settings, device=self._asked_as.get(device, device))
        # A teacher may change a lesson's kernel, a header or its data while the server runs.
        files = sorted(path for path in draft.target.parent.rglob("*") if path.is_file())
        changed = tuple(path.stat().st_mtime_ns for path in files)
        params = tuple(sorted({**draft.defaults, **draft.overrides}.items()))
        return draft.key, params, draft.arithmetic, repr(settings), changed

    def _report(self, key: Hashable, shared: _Shared) -> None:
        with self._lock:
            leader, followers = shared.leader, shared.followers
            if not leader.finished:
                for follower in followers:
                    if follower.status[0] != leader.status[0]:
                        follower.progress(*leader.status)
                return
            if leader.result is None or leader.error:
                self._forget(key, shared)
            else:
                self._asked_as.setdefault(leader.device, leader.settings.device)
                result = leader.result = as_shown(leader.submitted, leader.result)
                parts = (result.sites, result.tiles, result.steps, *result.outputs.values())
                shared.size = sum(part.nbytes for part in parts)
                self._trim()
            shared.followers, shared.ended = [], True
            for follower in followers:
                follower.conclude(leader)

    def _trim(self) -> None:
        total = sum(shared.size for shared in self._runs.values())
        for key, shared in list(self._runs.items()):
            if total > self._kept_bytes and shared.size:
                total -= shared.size
                del self._runs[key]

    def _leave(self, key: Hashable, shared: _Shared, follower: Follower) -> None:
        """Work that has begun goes on: stopping it would lose a warm worker as well."""
        with self._lock:
            if follower in shared.followers:
                shared.followers.remove(follower)
                if not shared.followers and not self._turns.is_at_work(shared.leader):
                    shared.leader.cancel()
                    self._forget(key, shared)

    def _forget(self, key: Hashable, shared: _Shared) -> None:
        if self._runs.get(key) is shared:
            del self._runs[key]
