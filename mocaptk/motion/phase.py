"""Phase: a few periodic channels that say where in its rhythm a movement is."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mocaptk.arrays import Floats
from mocaptk.motion.loops import Loop, extend

CHANNELS = 3

_BAND = (0.25, 3.0)  # Hz
_MARGIN = 4.0  # seconds added at each end, for the filter to settle
_FREQUENCY_WINDOW = 0.4  # seconds


def fit_basis(clips: Iterable[Floats]) -> Floats:
    """(features, CHANNELS) principal components of clips' (frames, features) body velocities.

    Every clip counts the same, however long or fast, and one basis serves them all, so that a
    channel means the same everywhere.
    """
    covariance = sum(v.T @ v / (np.sum(v**2) + 1e-3 * len(v)) for v in clips)
    basis: Floats = np.linalg.eigh(np.asarray(covariance))[1][:, : -CHANNELS - 1 : -1]
    return np.asarray(basis * np.sign(basis[np.abs(basis).argmax(axis=0), range(CHANNELS)]))


def phases(velocities: Floats, basis: Floats, loop: Loop | None, fps: float) -> Floats:
    """(frames, CHANNELS, 3): A cos t, A sin t and Hz, from a band-passed Hilbert transform."""
    margin = round(_MARGIN * fps)
    signal = velocities @ basis
    ramp = np.linspace(0, 1 if loop else 0, margin)  # a clip with no loop is still beyond its ends
    fade = np.concatenate([ramp, np.ones(len(signal)), ramp[::-1]])
    signal = extend(signal, loop, margin, margin) * fade[:, None]

    hertz = np.maximum(np.fft.fftfreq(len(signal), 1 / fps), 1e-9)
    gain = 2 / ((1 + (_BAND[0] / hertz) ** 6) * (1 + (hertz / _BAND[1]) ** 6))
    wave = np.fft.ifft(np.fft.fft(signal, axis=0) * gain[:, None], axis=0)

    steps = np.roll(wave, -1, axis=0) * wave.conj()
    steps = gaussian_filter1d(steps / np.sqrt(np.abs(steps) + 1e-12), _FREQUENCY_WINDOW * fps, 0)
    frequency = np.abs(np.angle(steps)) * fps / (2 * np.pi)
    return np.stack([wave.real, wave.imag, frequency], axis=-1)[margin:-margin]
