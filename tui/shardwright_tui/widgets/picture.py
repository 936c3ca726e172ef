"""A shape or an image that turns and zooms."""

from __future__ import annotations

import time
from functools import partial
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset
from textual.strip import Strip
from textual.widget import Widget

from shardwright_tui.drawing.camera import Camera
from shardwright_tui.drawing.cells import Colours
from shardwright_tui.drawing.subjects import Photo, Subject
from shardwright_tui.lanes import Lane

_TURN_DEGREES = 10
_DRAG_DEGREES = 3
_SPIN_DEGREES_A_SECOND = 60
_FRAME_SECONDS = 1 / 30
_PAN = 0.1
_ZOOM = 1.2


class Picture(Widget, can_focus=True):
    """Frames are drawn in a thread. Keys only move the camera, and the next frame catches up with it."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "turn(-1, 0)", "Turn", key_display="←↓↑→"),
        Binding("right,l", "turn(1, 0)", show=False),
        Binding("up,k", "turn(0, -1)", show=False),
        Binding("down,j", "turn(0, 1)", show=False),
        Binding("shift+left,H", "pan(-1, 0)", show=False),
        Binding("shift+right,L", "pan(1, 0)", show=False),
        Binding("shift+up,K", "pan(0, -1)", show=False),
        Binding("shift+down,J", "pan(0, 1)", show=False),
        Binding("plus,equals_sign", "zoom(1)", "Zoom", key_display="+-"),
        Binding("minus,underscore", "zoom(-1)", show=False),
        Binding("space", "spin", show=False),
        Binding("0,r", "reset", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.subject: Subject | None = None
        self.camera = Camera()
        self._grip = Offset()
        self._lines: list[Strip] = []
        self._lane = Lane(self)
        self._spun_at: float | None = None

    def on_mount(self) -> None:
        self._spinner = self.set_interval(_FRAME_SECONDS, self._spin_on, pause=True)
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_after_refresh(self._redraw))

    def show(self, subject: Subject | None) -> None:
        self.subject = subject
        if subject is None:
            self._lines = []
            self.refresh()
        self._redraw()

    def action_turn(self, right: int, down: int) -> None:
        if isinstance(self.subject, Photo):
            self.action_pan(right, down)
        else:
            self._look(self.camera.turned(right * _TURN_DEGREES, down * _TURN_DEGREES))

    def action_pan(self, right: int, down: int) -> None:
        self._look(self.camera.panned(right * _PAN, down * _PAN))

    def action_zoom(self, steps: int) -> None:
        self._look(self.camera.zoomed(_ZOOM**steps))

    def action_reset(self) -> None:
        self._look(Camera())

    def action_spin(self) -> None:
        if self._spun_at is None:
            self._spun_at = time.monotonic()
            self._spinner.resume()
        else:
            self._spun_at = None
            self._spinner.pause()

    def on_resize(self) -> None:
        self._redraw()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._grip = event.screen_offset
        self.capture_mouse()

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            (right, down), self._grip = event.screen_offset - self._grip, event.screen_offset
            if isinstance(self.subject, Photo):
                self._look(self.camera.panned(-2 * right / self.size.width, -2 * down / self.size.height))
            else:
                self._look(self.camera.turned(right * _DRAG_DEGREES, down * 2 * _DRAG_DEGREES))

    def on_mouse_scroll_up(self) -> None:
        self.action_zoom(1)

    def on_mouse_scroll_down(self) -> None:
        self.action_zoom(-1)

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Strip([Segment(" ", self.rich_style)])
        return line.adjust_cell_length(self.size.width, self.rich_style)

    def _spin_on(self) -> None:
        if self._spun_at is not None:
            before, self._spun_at = self._spun_at, time.monotonic()
            if self.screen.is_active:
                self._look(self.camera.turned((self._spun_at - before) * _SPIN_DEGREES_A_SECOND, 0))

    def _look(self, camera: Camera) -> None:
        self.camera = camera
        self._redraw()

    def _redraw(self) -> None:
        if self.subject is not None and self.size.area:
            draw = partial(self.subject.draw, self.camera, *self.size, self._colours(), self.rich_style)
            self._lane.submit(draw, self._present)

    def _present(self, lines: list[Strip]) -> None:
        if self.subject is not None:
            self._lines = lines
            self.refresh()

    def _colours(self) -> Colours:
        by_name = {"truecolor": Colours.FULL, "256": Colours.INDEXED}
        return by_name.get(getattr(self.app, "colour_system", ""), Colours.NONE)
