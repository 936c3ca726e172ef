"""A shape or an image that turns and zooms."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset
from textual.message import Message

from shardwright_tui.drawing.camera import Camera
from shardwright_tui.drawing.highlights import Sight
from shardwright_tui.drawing.mesh import Mesh
from shardwright_tui.drawing.subject import Frame, LegendEntry, Subject
from shardwright_tui.lanes import Lane
from shardwright_tui.widgets.canvas import Canvas

_TURN_DEGREES = 10
_DRAG_DEGREES = 3
_SPIN_DEGREES_A_SECOND = 60
_FRAME_SECONDS = 1 / 30
_PAN = 0.1
_ZOOM = 1.2


class Picture(Canvas, can_focus=True):
    """Frames are drawn in a thread. Keys only move the camera, and the next frame catches up with it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "turn(-1, 0)", "Turn", key_display="↔"),
        Binding("right,l", "turn(1, 0)", show=False),
        Binding("up,k", "turn(0, -1)", show=False),
        Binding("down,j", "turn(0, 1)", show=False),
        Binding("shift+left,H", "pan(-1, 0)", show=False),
        Binding("shift+right,L", "pan(1, 0)", show=False),
        Binding("shift+up,K", "pan(0, -1)", show=False),
        Binding("shift+down,J", "pan(0, 1)", show=False),
        Binding("plus,equals_sign", "zoom(1)", "Zoom", key_display="+-", show=False),
        Binding("minus,underscore", "zoom(-1)", show=False),
        Binding("d", "next_defect(1)", "Defect"),
        Binding("D", "next_defect(-1)", show=False),
        Binding("c", "recolour", "Colour"),
        Binding("full_stop,greater_than_sign", "leaf(1)", "Layer", key_display=",."),
        Binding("comma,less_than_sign", "leaf(-1)", show=False),
        Binding("s", "spin", show=False),
        Binding("0,r", "reset", show=False),
    ]

    @dataclass
    class Drawn(Message):
        legend: list[LegendEntry]

    def __init__(self) -> None:
        super().__init__()
        self.subject: Subject | None = None
        self.camera = Camera()
        self._grip = Offset()
        self._lane, self._finder = Lane(self), Lane(self)
        self._defect: int | None = None
        """The number of the defect that the camera was last turned to."""
        self._caption = ""
        self._spun_at: float | None = None

    def on_mount(self) -> None:
        self._spinner = self.set_interval(_FRAME_SECONDS, self._spin_on, pause=True)

    def show(self, subject: Subject | None) -> None:
        self.subject = subject
        if self._defect is not None:
            self.action_reset()
        if subject is None:
            self.present([])
        self.refresh_bindings()
        self._redraw()

    def forget_choices(self) -> None:
        """A colouring or a layer means something else in another view."""
        self.camera = replace(self.camera, colouring=0, layer=0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The footer offers only the keys that do something with this subject."""
        subject = self.subject
        offered = {
            "next_defect": isinstance(subject, Mesh) and bool(subject.highlights),
            "recolour": subject is not None and subject.colourings > 1,
            "leaf": subject is not None and len(subject.layers) > 1,
        }
        return offered.get(action, True)

    def action_next_defect(self, step: int) -> None:
        def turn_to(sights: list[Sight]) -> None:
            if mesh is self.subject:
                self._defect = (min(step, 0) if self._defect is None else self._defect + step) % len(sights)
                self._caption = f"▸ {self._defect + 1} of {len(sights)}: {sights[self._defect].text}"
                self._look(sights[self._defect].camera)

        if isinstance(mesh := self.subject, Mesh):
            self._finder.submit(lambda: mesh.sights, turn_to)

    def action_recolour(self) -> None:
        if self.subject:
            self._look(replace(self.camera, colouring=(self.camera.colouring + 1) % self.subject.colourings))

    def action_leaf(self, step: int) -> None:
        if self.subject:
            first, last = self.subject.layers[0], self.subject.layers[-1]
            self._look(replace(self.camera, layer=min(max(self.camera.layer + step, first), last)))

    def action_turn(self, right: int, down: int) -> None:
        if self.subject and self.subject.is_flat:
            self.action_pan(right, down)
        else:
            self._look(self.camera.turned(right * _TURN_DEGREES, down * _TURN_DEGREES))

    def action_pan(self, right: int, down: int) -> None:
        self._look(self.camera.panned(right * _PAN, down * _PAN))

    def action_zoom(self, steps: int) -> None:
        self._look(self.camera.zoomed(_ZOOM**steps))

    def action_reset(self) -> None:
        self._defect, self._caption = None, ""
        self._look(Camera(colouring=self.camera.colouring))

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
            if self.subject and self.subject.is_flat:
                self._look(self.camera.panned(-2 * right / self.size.width, -2 * down / self.size.height))
            else:
                self._look(self.camera.turned(right * _DRAG_DEGREES, down * 2 * _DRAG_DEGREES))

    def on_mouse_scroll_up(self) -> None:
        self.action_zoom(1)

    def on_mouse_scroll_down(self) -> None:
        self.action_zoom(-1)

    def _spin_on(self) -> None:
        if self._spun_at is not None:
            before, self._spun_at = self._spun_at, time.monotonic()
            if self.screen.is_active:
                self._look(self.camera.turned((self._spun_at - before) * _SPIN_DEGREES_A_SECOND, 0))

    def _look(self, camera: Camera) -> None:
        self.camera = camera
        self._redraw()

    def _redraw(self) -> None:
        if (subject := self.subject) is not None and self.size.area:
            camera, size, look = self.camera, self.size, self.look
            self._lane.submit(
                lambda: (subject.frame(camera, *size, look), subject.legend(camera)), self._drawn
            )

    def _drawn(self, drawn: tuple[Frame, list[LegendEntry]]) -> None:
        if self.subject is not None:
            self.present(drawn[0])
            self.post_message(self.Drawn([LegendEntry(self._caption)] * bool(self._caption) + drawn[1]))
