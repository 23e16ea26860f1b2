"""Creates and encodes charts. Matplotlib is slow to import, so it is imported on first use."""

import io
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def chart(
    width: float, height: float, layout: Literal["constrained"] | None = "constrained"
) -> "Figure":
    """Create a figure. Its size is in hundreds of pixels."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout=layout)


def png(figure: "Figure") -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()
