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
    shard: tuple[str, str]
    """Its path and stamp, so that a shard that is written anew is drawn anew."""
    key: str
    size: Size
    look: Look


class Thumbnail(NamedTuple):
    frame: Frame
    defect: str = ""
    is_final: bool = True
    """False for a mesh whose defects are still to be looked for."""


class Thumbnails:
    """A page is drawn plain first. Then one thread looks for defects, which takes ten times as long."""

    def __init__(self, owner: DOMNode, arrived: Callable[[Request], None]) -> None:
        self._idle, self._arrived = [Lane(owner) for _ in range(_THREADS)], arrived
        self._drawn: LRUCache[Request, Thumbnail] = LRUCache(_KEPT)
        self._wanted: list[tuple[int, Request]] = []
        self._snapshot: Snapshot | None = None
        self._begun: set[Request] = set()

    def get(self, request: Request) -> Thumbnail | None:
        return self._drawn.get(request)

    def want(self, snapshot: Snapshot, requests: Sequence[tuple[int, Request]]) -> None:
        """Draw these rows, and drop the work on all others that has not begun."""
        self._drawn.maxsize = max(_KEPT, 2 * len(requests))
        self._snapshot, self._wanted = snapshot, list(requests)
        self._start()

    def _start(self) -> None:
        if (snapshot := self._snapshot) is None:
            return
        waiting = [(row, each, self.get(each)) for row, each in self._wanted if each not in self._begun]
        jobs = [job for job in waiting if job[2] is None]
        if not jobs and not self._begun:
            rough = [job for job in waiting if job[2] and not job[2].is_final]
            jobs = sorted(rough, key=lambda job: not _has_defects(snapshot, job[0]))[:1]
        for row, request, plain in jobs[: len(self._idle)]:
            lane = self._idle.pop()
            self._begun.add(request)
            lane.submit(partial(_draw, snapshot, row, request, plain), partial(self._done, lane, request))

    def _done(self, lane: Lane, request: Request, thumbnail: Thumbnail) -> None:
        self._drawn.discard(request)
        self._drawn[request] = thumbnail
        self._begun.discard(request)
        self._idle.append(lane)
        self._start()
        self._arrived(request)


def _has_defects(snapshot: Snapshot, row: int) -> bool:
    return any(rows[row] for rows in snapshot.defects.values())


def _draw(snapshot: Snapshot, row: int, request: Request, plain: Thumbnail | None) -> Thumbnail:
    """Given its `plain` thumbnail, a sample is drawn with its defects. It is read again, to save memory."""
    try:
        sample = snapshot.sample(row)
        views, errors = views_of(sample), [finding.code for finding in sample.findings if finding.is_error]
        if not views or (errors and sample.mesh is None and sample.points is None):
            return _thumbnail(Content("\n".join(errors) or "nothing to show"), request)
        if plain is None or views[0].refine is None:
            is_sound = snapshot.shard_of(row).is_searched and not _has_defects(snapshot, row)
            return _thumbnail(views[0].prepare(), request)._replace(is_final=is_sound or not views[0].refine)
        subject = views[0].refine()
        if isinstance(subject, Subject) and (legend := subject.legend(Camera())):
            return _thumbnail(subject, request)._replace(defect=legend[0].text)
        return plain._replace(is_final=True)
    except Exception as error:  # Whatever one sample holds, the others are still drawn.
        return _thumbnail(Content(explain(error)), request)


def _thumbnail(subject: Subject | Content, request: Request) -> Thumbnail:
    width, height = request.size
    if isinstance(subject, Subject):
        return Thumbnail(subject.frame(Camera(), width, height, request.look))
    lines = [line[at : at + width] for line in subject.plain.split("\n") for at in range(0, len(line), width)]
    return Thumbnail([Strip([Segment(line, request.look.base)]) for line in lines[:height]])
