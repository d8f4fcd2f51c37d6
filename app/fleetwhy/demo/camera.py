"""Images of 8×8 pixels from 0 to 1: how a camera takes them, and what can be measured on them."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

Images = NDArray[np.float32]
SENSOR_NOISE = 0.1


def capture(scenes: Images, rng: np.random.Generator, light: float = 1, blur: float = 0) -> Images:
    """The sensor adds its noise last, so less light leaves less signal."""
    seen = gaussian_filter(scenes, blur, axes=(1, 2)) if blur else scenes
    noise = rng.standard_normal(scenes.shape, np.float32)
    images: Images = (np.float32(light) * seen + SENSOR_NOISE * noise).clip(0, 1)
    return images


def describe(images: Images) -> dict[str, NDArray[np.float32]]:
    """Sharpness is the mean step between neighbouring pixels."""
    steps = np.abs(np.diff(images, axis=2)).mean(axis=(1, 2))
    return {"brightness": images.mean(axis=(1, 2)), "sharpness": steps}
