"""The scene that every mode shares: a floor, lights, a following camera and a row of figures.

The camera follows by staying still while the world moves under it. So it is the user's to orbit,
and it follows in an exported page too. Places on the floor are complex numbers.
"""

import cmath
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import viser

_SKY, _HAZE, _FLOOR = (186, 206, 232), (238, 242, 247), (216, 222, 231)
_AZIMUTH = np.radians(-55)
"""Of the first camera, in the page's own axes."""
_APART = 0.68  # figures' sizes


class View(NamedTuple):
    """Where the camera starts. Lengths are in units of a figure's size."""

    azimuth: float
    """From the figures' heading."""
    distance: float
    elevation: float


BESIDE, BEHIND = View(_AZIMUTH, 3.1, 1.15), View(np.radians(-165), 6.0, 2.6)
"""The second shows the floor ahead, to click on."""


class Figure:
    """Something that is drawn under one node, with a label that floats above it."""

    def __init__(self, scene: "Scene", label: str, size: float, height: float = 0) -> None:
        """`size` is the room that it needs, in metres. A body that is long has less `height`."""
        self.label, self.size, self.height, self.api = label, size, height or size, scene.api
        self.node = self.api.add_frame(scene.new_name(), show_axes=False)
        self._caption = self.api.add_label(
            self.name("label"), label, anchor="bottom-center", visible=bool(label)
        )

    def name(self, part: object) -> str:
        return f"{self.node.name}/{part}"

    def move_label(self, x: float, y: float, z: float) -> None:
        """To above this point in the middle of the body."""
        self._caption.position = x, y, max(1.08 * self.height, z + 0.5 * self.height)


class Scene:
    def __init__(self, server: viser.ViserServer) -> None:
        self.api, self._server, self._numbers = server.scene, server, count()
        self.hidden: set[str] = set()
        """The labels of the figures that are not shown."""
        self.is_following = self.is_side_by_side = True
        self.view, self._centre, self._turn, self._distance = BESIDE, 0j, 1 + 0j, 0.0

        api = self.api
        api.set_background_image(np.linspace(_SKY, _HAZE, 64)[:, None].astype(np.uint8), "png")
        api.configure_environment_map(None)
        api.configure_default_lights(enabled=False)
        api.add_light_hemisphere("/sky", ground_color=(150, 150, 160), intensity=1.9)
        api.add_light_directional("/sun", intensity=2.2, cast_shadow=True, position=(4, -2, 7))
        self._world = api.add_frame("/world", show_axes=False)
        self._floor = api.add_grid(
            "/world/floor",
            width=60,
            height=60,
            cell_color=(196, 204, 216),
            section_color=(168, 179, 196),
            fade_from="origin",
            fade_distance=20,
            shadow_opacity=0.35,
            plane_color=_FLOOR,
            plane_opacity=1,
        )
        self._frame(1.7, 1.7)

    def new_name(self) -> str:
        return f"/world/{next(self._numbers)}"

    def aim(self, figures: Sequence[Figure], heading: float = 0) -> None:
        """At figures that have this heading. Only a very different shot moves the camera."""
        self._turn = cmath.rect(1, heading + self.view.azimuth - _AZIMUTH)
        self._frame(max(each.size for each in figures), max(each.height for each in figures))

    def _frame(self, size: float, height: float) -> None:
        _, distance, elevation = self.view
        if 0.75 * self._distance < distance * size < 1.33 * self._distance:
            return
        self._distance, eye = distance * size, cmath.rect(distance * size, _AZIMUTH)
        cameras: list[Any] = [client.camera for client in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *cameras):
            camera.fov, camera.position = np.radians(38), (eye.real, eye.imag, elevation * size)
            camera.look_at = 0, 0, height / 2

    def arrange(self, figures: Sequence[tuple[Figure, complex]]) -> None:
        """Put figures in a row, given the smoothed place of each. The last stays where it is."""
        for figure, _ in figures:
            figure.node.visible = figure.label not in self.hidden
        shown = [each for each in figures if each[0].node.visible] or figures[-1:]
        lead, size = figures[-1][1], max(figure.size for figure, _ in shown)
        aside = self.is_side_by_side * _APART * size * cmath.rect(1, _AZIMUTH) * -1j * self._turn
        for lane, (figure, place) in enumerate(reversed(shown)):
            shift = lead - place + lane * aside
            figure.node.position = shift.real, shift.imag, figure.node.position[2]
        if self.is_following:
            self._centre = lead + (len(shown) - 1) / 2 * aside
        origin, half = -self._centre / self._turn, cmath.sqrt(1 / self._turn)
        self._world.position = origin.real, origin.imag, 0
        self._world.wxyz = half.real, 0, 0, half.imag
        self._floor.position = round(self._centre.real), round(self._centre.imag), 0

    def floor_point(self, click: viser.SceneClickEvent) -> complex | None:
        """The place that was clicked on, unless that was the sky."""
        (x, y, z), (dx, dy, dz) = click.ray_origin, click.ray_direction
        if z * dz >= 0:
            return None
        return self._centre + self._turn * (complex(x, y) - z / dz * complex(dx, dy))
