"""Draws text on images."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mocaptk.arrays import Bytes

INK = (52, 58, 70)
_RED = (214, 48, 40)
PAPER = (248, 249, 251)


def text_height(view_height: int) -> int:
    return max(view_height // 32, 11)


@cache
def font(height: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(height)


def stamp(picture: Bytes, rgba: Bytes) -> None:
    """Blend an RGBA image into the top left corner, cropping what does not fit."""
    corner = picture[: rgba.shape[0], : rgba.shape[1]]
    rgba = rgba[: corner.shape[0], : corner.shape[1]]
    ink = rgba[..., 3:] / 255
    corner[:] = corner * (1 - ink) + rgba[..., :3] * ink


def alert(picture: Bytes, text: str) -> None:
    """Draw a red border, with a caption in the top right corner."""
    line = text_height(len(picture))
    tag, edge = _tag(text, line), line // 4
    stamp(picture[line:, -tag.shape[1] - line :], tag)
    picture[:edge] = picture[-edge:] = picture[:, :edge] = picture[:, -edge:] = _RED


def side_by_side(views: Sequence[Bytes], names: Sequence[str]) -> Bytes:
    """Join views in a row, with a line between them and any names in their bottom corners."""
    for number, (view, name) in enumerate(zip(views, names, strict=False)):
        line = text_height(len(view))
        stamp(view[-2 * line :, line // 2 :], _tag(name, line))
        if number:
            view[:, :2] = PAPER
    return np.hstack(views)


@cache
def _tag(text: str, line: int) -> Bytes:
    width, height = int(font(line).getlength(text)) + line, line * 3 // 2
    image = Image.new("RGBA", (width, height), (*PAPER, 215))
    ImageDraw.Draw(image).text((width / 2, height / 2), text, INK, font(line), "mm")
    return np.asarray(image)
