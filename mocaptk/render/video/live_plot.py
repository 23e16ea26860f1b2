"""A small chart of a whole episode, which fills in as the episode plays."""

import numpy as np
from PIL import Image, ImageDraw

from mocaptk.arrays import Bytes, Floats
from mocaptk.render.scene.camera import Size
from mocaptk.render.video.text import INK, PAPER, font

COLOURS = (
    (36, 110, 190),
    (222, 110, 20),
    (30, 145, 80),
    (200, 50, 60),
    (130, 85, 185),
    (135, 90, 70),
    (205, 80, 160),
    (20, 150, 165),
)
_GRID = (214, 218, 226)
_GREY = (104, 111, 126)
_FADED = 0.3  # the opacity of the curves ahead of the cursor
_SUPERSAMPLING = 3


class Plot:
    def __init__(self, title: str, values: Floats, size: Size, line: int, fill: bool) -> None:
        """`values` (frames, n) may have gaps. `line` is the height of text, in pixels."""
        self._values, self._line = values, line
        known = values[np.isfinite(values)]
        if fill or not known.size:
            known = np.append(known, 0)
        low, high = float(known.min()), float(known.max())
        ticks = {number(low): low, number(high): high}
        margin = 0.08 * (high - low) if len(ticks) > 1 else max(abs(high), 1)

        left, top = round(3.6 * line), round(1.6 * line)
        self._box = left, top, size[0] - line // 2 - 1, size[1] - line // 2
        _, _, right, bottom = self._box
        self._xs = np.linspace(left + 1, right - 1, len(values))

        def height(value: Floats | float) -> Floats:
            return np.asarray(np.interp(value, (low - margin, high + margin), (bottom, top)))

        self._ys = np.where(np.isfinite(values), height(values), np.nan)
        blank = Image.new("RGB", size, PAPER)
        pen, letters = ImageDraw.Draw(blank), font(line)
        pen.rectangle(self._box, "white", _GRID)
        if low < 0 < high:
            pen.line((left, int(height(0)), right, int(height(0))), _GRID)
        for text, value in ticks.items():
            y = float(np.clip(height(value), top + line / 3, bottom - line / 3))
            pen.text((left - line / 4, y), text, _GREY, font(max(line - 3, 10)), "rm")
        title = _shortened(title, line, right - line // 2 - 4 * line)
        pen.text((line // 2, top - line / 3), title, INK, letters, "ls")
        self._title_end = line * 1.2 + letters.getlength(title)

        curves = self._curves(size, float(height(0)) if fill else None)
        drawn = Image.alpha_composite(blank.convert("RGBA"), curves).convert("RGB")
        self._past, self._future = np.asarray(drawn), np.asarray(Image.blend(blank, drawn, _FADED))

    def picture(self, frame: int, note: str = "") -> Bytes:
        """Draw the plot with a cursor at this frame, the current values that fit, and a note."""
        _, top, right, bottom = self._box
        x, letters, radius = round(self._xs[frame]), font(self._line), self._line / 5
        image = Image.fromarray(np.hstack([self._past[:, :x], self._future[:, x:]]))
        pen = ImageDraw.Draw(image)
        pen.line((x, top, x, bottom), INK)
        words = []
        for n, (value, y) in enumerate(zip(self._values[frame], self._ys[frame], strict=True)):
            colour = COLOURS[n % len(COLOURS)]
            words.append((number(value), colour))
            if np.isfinite(y):
                pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)
        base, slot = top - self._line / 3, 3.4 * self._line
        pen.text((right, base), note, INK, letters, "rs")
        room = max(int((right - self._title_end) // slot), 1)
        if len(words) > room:
            words[room - 1 :] = [("...", _GREY)] if room > 1 else []
        end = self._title_end + slot if note else right
        for n, (text, colour) in enumerate(reversed(words)):
            pen.text((end - n * slot, base), text, colour, letters, "rs")
        return np.asarray(image)

    def _curves(self, size: Size, zero: float | None) -> Image.Image:
        """Draw the curves as RGBA. They are supersampled, since Pillow does not antialias lines."""
        image = Image.new("RGBA", (_SUPERSAMPLING * size[0], _SUPERSAMPLING * size[1]))
        pen, width = ImageDraw.Draw(image), round(_SUPERSAMPLING * self._line / 9)
        for n, ys in enumerate(self._ys.T):
            colour, points = COLOURS[n % len(COLOURS)], _SUPERSAMPLING * (np.c_[self._xs, ys] + 0.5)
            known = np.flatnonzero(np.isfinite(ys))
            for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
                path = [(x, y) for x, y in points[run].tolist()]
                if len(path) == 1:
                    (x, y), r = path[0], width / 2
                    pen.ellipse((x - r, y - r, x + r, y + r), colour)
                elif path:
                    if zero is not None:
                        baseline = [
                            (path[end][0], _SUPERSAMPLING * (zero + 0.5)) for end in (-1, 0)
                        ]
                        pen.polygon(path + baseline, (*colour, 60))
                    pen.line(path, colour, width)
        return image.reduce(_SUPERSAMPLING)


def number(value: float) -> str:
    """Format a number in about six characters."""
    if not np.isfinite(value):
        return "-"
    if value == 0 or 0.001 <= abs(value) < 99_999:
        decimals = 0 if value == round(value) else 3 - sum(abs(value) >= 10**n for n in range(3))
        return f"{value + 0.0:.{decimals}f}"
    return f"{value:.0e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def _shortened(text: str, line: int, width: float) -> str:
    """Cut the start of a title until it fits. Its end is kept, since that may hold an index."""
    cuts = (text if start == 0 else f"...{text[start:]}" for start in range(len(text)))
    return next((cut for cut in cuts if font(line).getlength(cut) <= width), "")
