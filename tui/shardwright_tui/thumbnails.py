"""Small pictures of samples, drawn in threads, and only of those that are asked for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from rich.segment import Segment
from textual.cache import LRUCache
from textual.content import Content
from textual.dom import DOMNode
from textual.geometry import Size
from textual.strip import Strip

from shardwright import Snapshot
from shardwright_tui.drawing.camera import Camera
from shardwright_tui.drawing.subject import Frame, Look, Subject
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.views import views_of

_THREADS = 2
_KEPT = 256


class Request(NamedTuple):
    shard: tuple[str, int]
    """Its path and size, so that a shard that is written anew is drawn anew."""
    key: str
    size: Size
    look: Look


class Thumbnail(NamedTuple):
    frame: Frame
    defect: str = ""
    is_final: bool = True


class Thumbnails:
    """All shapes on the screen are drawn before any is searched for defects, which takes longer."""

    def __init__(self, owner: DOMNode, arrived: Callable[[], None]) -> None:
        self._idle, self._arrived = [Lane(owner) for _ in range(_THREADS)], arrived
        self._drawn: LRUCache[Request, Thumbnail] = LRUCache(_KEPT)
        self._todo: dict[Request, Callable[[], _Drawn]] = {}
        self._refinements: dict[Request, Callable[[], _Drawn]] = {}
        self._begun: set[Request] = set()

    def get(self, request: Request) -> Thumbnail | None:
        return self._drawn.get(request)

    def want(self, snapshot: Snapshot, requests: Sequence[tuple[int, Request]]) -> None:
        """Draw these rows, and drop the work on all others that has not begun."""
        self._drawn.maxsize = max(_KEPT, 2 * len(requests))
        missing = {each: row for row, each in requests if not ((drawn := self.get(each)) and drawn.is_final)}
        self._refinements = {each: work for each, work in self._refinements.items() if each in missing}
        self._todo = {
            request: partial(_draw, snapshot, row, request)
            for request, row in missing.items()
            if request not in self._begun and request not in self._refinements
        }
        self._start()

    def _start(self) -> None:
        while self._idle and (queue := self._todo or self._refinements):
            request, lane = next(iter(queue)), self._idle.pop()
            self._begun.add(request)
            lane.submit(
                queue.pop(request), partial(self._done, lane, request), partial(self._fail, lane, request)
            )

    def _done(self, lane: Lane, request: Request, drawn: _Drawn) -> None:
        self._drawn.discard(request)
        self._drawn[request] = drawn.thumbnail._replace(is_final=not drawn.refine)
        if drawn.refine:
            self._refinements[request] = drawn.refine
        self._begun.discard(request)
        self._idle.append(lane)
        self._start()
        self._arrived()

    def _fail(self, lane: Lane, request: Request, error: Exception) -> None:
        self._done(lane, request, _Drawn(_thumbnail(Content(explain(error)), request)))


class _Drawn(NamedTuple):
    thumbnail: Thumbnail
    refine: Callable[[], _Drawn] | None = None


def _draw(snapshot: Snapshot, row: int, request: Request) -> _Drawn:
    sample = snapshot.sample(row)
    views, errors = views_of(sample), [finding.code for finding in sample.findings if finding.is_error]
    if not views or (errors and sample.mesh is None and sample.points is None):
        return _Drawn(_thumbnail(Content("\n".join(errors) or "nothing to show"), request))
    first, refine = _thumbnail(views[0].prepare(), request), views[0].refine
    return _Drawn(first, None if refine is None else lambda: _Drawn(_refined(refine(), request, first)))


def _refined(subject: Subject | Content, request: Request, first: Thumbnail) -> Thumbnail:
    legend = subject.legend(Camera()) if isinstance(subject, Subject) else []
    return _thumbnail(subject, request)._replace(defect=legend[0].text) if legend else first


def _thumbnail(subject: Subject | Content, request: Request) -> Thumbnail:
    width, height = request.size
    if isinstance(subject, Subject):
        return Thumbnail(subject.frame(Camera(), width, height, request.look))
    lines = (
        line[start : start + width]
        for line in subject.plain.split("\n")
        for start in range(0, len(line), width)
    )
    return Thumbnail([Strip([Segment(line, request.look.base)]) for line in list(lines)[:height]])
