"""Writing a picture at its own depth, whole or not at all."""

import dataclasses
import io
from pathlib import Path

import numpy as np
import png
import tifffile
from PIL import Image, PngImagePlugin

from theory.base.errors import InputError
from theory.base.results import replacing
from theory.io.pictures import Picture, in_srgb
from theory.numerics.arithmetic import Array


def require_suitable(path: Path, picture: Picture) -> None:
    """Refuse, before any work, a format that cannot hold all of the picture."""
    kind, pixels = _format(path), picture.pixels
    if picture.depth.kind == "f" and kind != "TIFF":
        raise InputError(f"{kind} cannot hold floating-point pixels; name the output .tif")
    if (picture.scale and kind != "TIFF") or (kind == "JPEG" and max(picture.dpi or [0]) > 65535):
        raise InputError(f"{kind} cannot hold this picture's calibration; name the output .tif")
    if kind in ("BMP", "JPEG"):
        if picture.depth == np.uint16:
            raise InputError(f"{kind} cannot hold 16-bit pixels; name the output .png or .tif")
        if _has_alpha(pixels) and pixels[..., -1].min() < 1:
            raise InputError(f"{kind} cannot hold transparency; name the output .png or .tif")
    try:  # a rehearsal on one pixel finds whatever else would fail at the end
        _encoded(kind, dataclasses.replace(picture, pixels=pixels[:1, :1]))
    except Exception as error:
        raise InputError(f"{kind} cannot hold this picture's profile or tags: {error}") from None


def write_picture(path: Path, picture: Picture) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(_encoded(_format(path), picture))


def _format(path: Path) -> str:
    return Image.registered_extensions()[path.suffix.lower()]


def _has_alpha(pixels: Array) -> bool:
    return pixels.shape[2] % 2 == 0


def _encoded(kind: str, picture: Picture) -> bytes:
    samples, file = picture.pixels, io.BytesIO()
    if picture.depth.kind == "u":
        samples = np.rint(samples.clip(0, 1) * np.iinfo(picture.depth).max)
    samples = samples.astype(picture.depth, order="C")
    if kind == "TIFF":
        tifffile.imwrite(
            file,
            samples[..., 0] if samples.shape[2] == 1 else samples,
            photometric="rgb" if samples.shape[2] > 2 else "minisblack",
            extrasamples=["unassalpha"] * _has_alpha(samples),
            compression="zlib",
            iccprofile=picture.profile,
            **{"resolution": picture.dpi, "metadata": None, **picture.scale},
        )
    elif picture.depth == np.uint16:
        # Pillow has no mode for 16-bit colour, and PyPNG no profiles: each writes its own chunks.
        mode = ("L", "LA", "RGB", "RGBA")[samples.shape[2] - 1]
        png.from_array(samples.reshape(len(samples), -1), f"{mode};16").write(deep := io.BytesIO())
        header, *body = png.Reader(bytes=deep.getvalue()).chunks()
        dot = dataclasses.replace(picture, pixels=np.zeros((1, 1, 1)), depth=np.dtype(np.uint8))
        _, *tags, _, _ = png.Reader(bytes=_encoded(kind, dot)).chunks()
        png.write_chunks(file, [header, *tags, *body])
    else:
        _save_eight_bit(file, kind, samples, picture)
    return file.getvalue()


def _save_eight_bit(file: io.BytesIO, kind: str, samples: Array, picture: Picture) -> None:
    if kind != "PNG" and _has_alpha(samples):
        samples = samples[..., :-1]
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    if kind == "BMP" and picture.profile:
        image = in_srgb(image, picture.profile)
    tone = PngImagePlugin.PngInfo()
    for chunk in picture.tone:
        tone.add(*chunk)
    tags = {"icc_profile": picture.profile, "dpi": picture.dpi, "exif": picture.exif}
    tags = {name: value for name, value in tags.items() if value}
    image.save(file, kind, quality=95, subsampling=0, pnginfo=tone, **tags)  # each takes its own
