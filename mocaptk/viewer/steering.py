"""The controls by which the user directs a character: a place on the floor, a speed and styles."""

import math

import numpy as np
import viser
from torch import Tensor
from torch.nn.functional import normalize

from mocaptk.arrays import Complexes
from mocaptk.envs.skills.library import SkillLibrary
from mocaptk.matching.courses import Course
from mocaptk.matching.database import STANDING
from mocaptk.names import printable
from mocaptk.render.scene.figures import GREEN
from mocaptk.viewer.page import Page, set_value
from mocaptk.viewer.scene import BEHIND

_ARRIVED, _STRAYED = 0.5, 1.0  # metres
_WALK = 1.2  # m/s
_FORWARDS = 0.8
"""The least share of a style's travel that is straight ahead, if it is to set a speed."""
_ACCELERATION = 3.0
"""m/s^2. A click behind the character must not reverse its command at once, which no body could
follow, and which no policy was trained on."""


class Destination:
    """The place that was last clicked on. It is marked while the character has yet to get there."""

    HINT = "Click on the floor to send it there."

    def __init__(self, page: Page) -> None:
        self._scene, self.was_given, page.scene.view = page.scene, False, BEHIND
        self.straight_on = 1 + 0j
        """The way to go until a place is given."""
        self._disc = page.scene.api.add_cylinder(
            page.scene.new_name(), _ARRIVED / 2, 0.01, GREEN, cast_shadow=False, visible=False
        )
        page.on(page.scene.api.on_click(), self._choose)

    def _choose(self, click: viser.SceneClickEvent) -> None:
        if (place := self._scene.floor_point(click)) is not None:
            self._disc.position, self._disc.visible = (place.real, place.imag, 0.005), True
            self.was_given = True

    def clear(self) -> None:
        self._disc.visible = self.was_given = False
        self.straight_on = 1 + 0j

    @property
    def is_reached(self) -> bool:
        return self.was_given and not self._disc.visible

    def ahead(self, place: complex) -> complex | None:
        """Where a character that is at this place has to go. One that strays is called back."""
        target, radius = (
            complex(*self._disc.position[:2]),
            _ARRIVED if self._disc.visible else _STRAYED,
        )
        self._disc.visible = self.was_given and abs(target - place) > radius
        return target if self._disc.visible else None


class Joystick(Course):
    """Goes straight on until a place is clicked on, then goes there and stops."""

    start, seconds, marks = 0j, math.inf, np.zeros(0, complex)

    def __init__(self, page: Page, top_speed: float) -> None:
        self.destination, self._is_set = Destination(page), False
        self._speed = page.gui.add_slider("Speed (m/s)", 0.0, round(top_speed, 1), 0.05, 0.0)

    def course(self, pace: float) -> "Joystick":
        """Start again, no faster than `pace`. The first time, the speed is set to that."""
        if not self._is_set:
            set_value(self._speed, round(min(pace, self._speed.max), 2))
        self._is_set = True
        self.departure = complex(0 if self.destination.is_reached else min(pace, self._speed.value))
        return self

    def command(self, time: float, place: complex) -> complex:
        if not time:
            self._time, self._velocity = 0.0, self.departure * self.destination.straight_on
        wanted = self._speed.value * self.destination.straight_on * (not self.destination.was_given)
        if (target := self.destination.ahead(place)) is not None:
            braking = math.sqrt(_ACCELERATION * abs(target - place))
            wanted = min(self._speed.value, braking) * (target - place) / abs(target - place)
        change, most = wanted - self._velocity, _ACCELERATION * (time - self._time)
        self._velocity += change * min(1, most / max(abs(change), 1e-9))
        self._time = time
        return self._velocity

    def metrics(self, places: Complexes, fps: float) -> dict[str, float]:
        return {}


class StyleMixer:
    """Two styles, and how far to go from one to the other."""

    def __init__(self, page: Page, skills: SkillLibrary, has_speed: bool) -> None:
        """A style has its own speed, so the slider blends the two whose speeds are nearest."""
        gui, speeds = page.gui, skills.speeds.numpy().astype(float).round(2)
        ahead = skills.by_style(skills.velocity.real).numpy()
        self._styles = {printable(name): name for name in skills.styles.names}
        self._labels = labels = list(self._styles)
        self.easiest = skills.styles.names[walk := int(np.abs(ahead - _WALK).argmin())]
        """The style that is most like a walk."""
        self._first = gui.add_dropdown("Style", labels, initial_value=labels[walk])
        self._second = gui.add_dropdown("Blend with", labels, initial_value=labels[-1])
        self._share = gui.add_slider("Blend", 0.0, 1.0, 0.01, 0.0)
        # A walk that is blended with a backward one is slower than either.
        goes = (speeds > STANDING) & (ahead > _FORWARDS * speeds)
        self._gaits = [n for n in speeds.argsort().tolist() if goes[n]]
        self._speeds = speeds[self._gaits]
        if has_speed and len(set(self._speeds)) > 1:
            low, high = self._speeds[[0, -1]].tolist()
            self._set_speed(speed := float(speeds[walk].clip(low, high)))
            slider = gui.add_slider("Speed (m/s)", low, high, 0.01, speed)
            page.on(slider.on_update, self._set_speed)

    @property
    def style(self) -> str:
        """The one that has the larger share."""
        return self._styles[(self._first if self._share.value < 0.5 else self._second).value]

    def blend(self, latents: Tensor) -> Tensor:
        """From a latent for each style to (1, size), on the arc between the chosen two."""
        first, second = (latents[self._labels.index(e.value)] for e in (self._first, self._second))
        return normalize(first.lerp(second, self._share.value)[None])

    def _set_speed(self, speed: float) -> None:
        rank = float(np.interp(speed, self._speeds, np.arange(len(self._speeds))))
        pair = self._gaits[int(rank) :][:2]
        set_value(self._first, self._labels[pair[0]])
        set_value(self._second, self._labels[pair[-1]])
        set_value(self._share, round(rank % 1, 2))
