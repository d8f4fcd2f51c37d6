"""Tensors that are too large to follow value by value: three figures stand for each."""

import base64
import struct
import zlib

import numpy as np

from fleetwhy_edge.reading.rows import Array

IMAGE_FIGURES = ("brightness", "contrast", "sharpness")
SIGNAL_FIGURES = ("level", "spread", "roughness")
_CHANNELS = (1, 3, 4)
_LINES = 24
_LONGEST_LINE = 1024
_THUMBNAIL = 96


def channels_first(images: Array) -> Array:
    """A view by image, channel, line and pixel. Anything that is no image is one line."""
    if images.ndim == 3:
        return images[:, None]
    if images.ndim != 4:
        return images.reshape(len(images), 1, 1, -1)
    last = images.shape[3] in _CHANNELS and images.shape[1] not in _CHANNELS
    return images.transpose(0, 3, 1, 2) if last else images


def describe(images: Array) -> bytes:
    """For each image, as float32: the mean, the deviation, and the mean step between neighbouring pixels.

    A few lines spread over the image are enough. Each is read with the one below it, so that blur shows either way.
    """
    view = channels_first(images)
    height, width = view.shape[2:]
    step, across = -(-height // _LINES), -(-width // _LONGEST_LINE) if height > 1 else 1
    chosen = view[:, :, (step - 1) // 2 :: step]
    with np.errstate(all="ignore"):
        lines = np.array(chosen[..., ::across], np.float32, order="C")
        below = view[:, :, (step + 1) // 2 :: step, ::across]
        right = lines[..., 1:] if across == 1 else chosen[..., 1::across]
        steps, pairs = np.zeros(len(lines)), 0
        for other in (below, right):
            gaps = np.subtract(other, lines[:, :, : other.shape[2], : other.shape[3]], dtype=np.float32)
            steps += np.abs(gaps, out=gaps).sum(axis=(1, 2, 3))
            pairs += gaps[0].size
        flat = lines.reshape(len(lines), -1)
        mean = flat.sum(axis=1) / flat.shape[1]
        flat -= mean[:, None]
        deviation = np.sqrt(np.square(flat, out=flat).sum(axis=1) / flat.shape[1])
        return np.array([mean, deviation, steps / max(pairs, 1)], np.float32).tobytes("F")


def thumbnail(images: Array) -> str:
    """The first image as a small PNG, in a data URL. Values beyond 0 to 1 and 0 to 255 are stretched to fit."""
    image = channels_first(images)[0]
    step = -(-max(image.shape[1:]) // _THUMBNAIL)
    pixels = np.nan_to_num(image[: 3 if len(image) >= 3 else 1, ::step, ::step].astype(np.float32)).astype(np.float64)
    lowest, highest = pixels.min(), pixels.max()
    if lowest < 0 or highest > 255:
        pixels = (pixels - lowest) / max(highest - lowest, 1e-30) * 255
    elif highest <= 1 and images.dtype.kind == "f":
        pixels *= 255
    channels, height, width = pixels.shape
    lines = np.zeros((height, 1 + width * channels), np.uint8)  # each begins with its filter, which is none
    lines[:, 1:] = pixels.transpose(1, 2, 0).reshape(height, -1).round()
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if channels == 3 else 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(lines.tobytes(), 1), b"IEND")
    png = b"".join(struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + png).decode()
