"""Phase features: a few periodic channels that locate each frame within a movement's cycle."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mocaptk.arrays import Bools, Complexes, Floats
from mocaptk.motion.loops import Loop, extend

CHANNELS = 3

_BAND = (0.25, 3.0)  # Hz
_MARGIN = 4.0  # seconds added at each end, for the filter to settle
_FREQUENCY_WINDOW = 0.4  # seconds
_FOOTFALL_WINDOW = 0.7  # seconds
_FAINT = 0.1  # amplitude times steps a second, below which footfalls count for little


def fit_basis(clips: Iterable[Floats], left_foot: int) -> Floats:
    """(features, CHANNELS) principal components of clips' (frames, features) body velocities.

    Every clip counts the same, however long or fast, and one basis serves them all, so that a
    channel means the same everywhere. `left_foot` is the feature of its forward velocity, which
    the leading channel rises with.
    """
    covariance = sum(v.T @ v / (np.sum(v**2) + 1e-3 * len(v)) for v in clips)
    basis: Floats = np.linalg.eigh(np.asarray(covariance))[1][:, : -CHANNELS - 1 : -1]
    rising = [left_foot, *np.abs(basis).argmax(axis=0)[1:]]
    return np.where(basis[rising, range(CHANNELS)] < 0, -basis, basis)


def phases(
    velocities: Floats, contacts: Bools, basis: Floats, loop: Loop | None, fps: float
) -> Floats:
    """(frames, CHANNELS, 3): A cos t, A sin t and Hz, from a band-passed Hilbert transform."""
    margin = round(_MARGIN * fps)
    signal = velocities @ basis
    ramp = np.linspace(0, 1 if loop else 0, margin)  # with no loop, the padding is zero
    fade = np.concatenate([ramp, np.ones(len(signal)), ramp[::-1]])
    signal = extend(signal, loop, margin, margin) * fade[:, None]

    hertz = np.maximum(np.fft.fftfreq(len(signal), 1 / fps), 1e-9)
    gain = 2 / ((1 + (_BAND[0] / hertz) ** 6) * (1 + (hertz / _BAND[1]) ** 6))
    wave = np.fft.ifft(np.fft.fft(signal, axis=0) * gain[:, None], axis=0)

    steps = np.roll(wave, -1, axis=0) * wave.conj()
    steps = gaussian_filter1d(steps / np.sqrt(np.abs(steps) + 1e-12), _FREQUENCY_WINDOW * fps, 0)
    frequency = np.abs(np.angle(steps)) * fps / (2 * np.pi)
    wave, frequency = wave[margin:-margin], frequency[margin:-margin]
    wave[:, 0] *= _footfall_shift(wave[:, 0], contacts, fps)
    return np.stack([wave.real, wave.imag, frequency], axis=-1)


def _footfall_shift(wave: Complexes, contacts: Bools, fps: float) -> Complexes:
    """A smooth phase shift that puts left heel strike at 1/4 of the cycle, and right at 3/4.

    A walker's foot lands as it stops swinging forward, and a runner's an eighth of a cycle later.
    A landing that is nowhere near its phase, as in a hop, is ignored.
    """
    landings = np.diff(contacts.astype(int), axis=0, prepend=contacts[:1]) > 0
    errors = (landings[:, :2] @ (1j, -1j)[: landings.shape[1]]) * wave.conj()
    errors *= np.cos(np.angle(errors)).clip(min=0)
    smooth = gaussian_filter1d(errors * fps, _FOOTFALL_WINDOW * fps, mode="constant")
    return np.asarray(np.exp(1j * np.angle(smooth + _FAINT)))
