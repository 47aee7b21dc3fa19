"""Image files and folders of them, as arrays: upright, on white, in grey or RGB."""

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from fewdims.typing import FilePath

from .dataset import Dataset
from .memory import require_memory
from .paths import files_in, natural_order, top_folder
from .source import damage_reported
from .wording import count, listing
from .writers.drafts import writing

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "PPM")
_DEEP = (".png", ".tif", ".tiff", ".pgm", ".ppm")
_SUFFIXES = (*_DEEP, ".jpg", ".jpeg", ".jfif", ".bmp", ".webp", ".gif", ".pbm", ".pnm")
_SIXTEEN_BITS = 257
_ON_WHITE = "Transparent parts were laid on white."

Size = tuple[int, ...]


@dataclass(frozen=True)
class Picture:
    """``pixels`` is height × width, or that × 3: uint8, or uint16 or float32 for deep grey files."""

    pixels: np.ndarray
    notes: tuple[str, ...] = ()


def read_image(path: FilePath, *, grey: bool = False) -> Picture:
    """Read an image as a viewer shows it. With ``grey``, colour is turned to brightness."""
    unreadable = (SyntaxError, ValueError, Image.DecompressionBombError)
    with open(os.path.expanduser(path), "rb") as file, damage_reported(str(path), "image", *unreadable):
        try:
            image = Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError:
            raise OSError(f"the formats that can be read are {', '.join(_FORMATS)}") from None
        if not _has_deep_colour(image):
            return as_picture(image, grey=grey)
    raise ValueError(
        f"{path} has 16 bits in each of several channels, and only 8 of them could be read. Save it in grey "
        "with 16 bits, in colour with 8, or as .npy."
    )


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow opens such a file as if it had 8 bits. Only how it means to decode the file tells."""
    settings = [it for tile in image.tile for it in (tile[3] if isinstance(tile[3], tuple) else [tile[3]])]
    if image.format == "PPM":
        return image.mode == "RGB" and any(isinstance(top, int) and top > 255 for top in settings)
    return image.format != "BMP" and len(image.getbands()) > 1 and any(";16" in str(it) for it in settings)


def as_picture(image: Image.Image, *, grey: bool = False) -> Picture:
    """An image that Pillow has opened, as a viewer shows it."""
    notes = ["Only the first frame is used."] if getattr(image, "is_animated", False) is True else []
    tags = getattr(image, "tag_v2", {})
    # Of TIFF files, Pillow turns only 8-bit negatives over, and mistakes the sign of 8 and 32 bits.
    is_negative = image.mode.startswith("I;16") and tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    is_signed = tags.get(ExifTags.Base.SampleFormat) == (2,)
    stored_as = {("L", True): np.int8, ("I", False): np.uint32}.get((image.mode, is_signed)) if tags else None
    image = ImageOps.exif_transpose(image) if ExifTags.Base.Orientation in image.getexif() else image
    if stored_as or image.mode == "F" or image.mode.startswith("I"):
        pixels = np.asarray(image).view(stored_as) if stored_as else np.asarray(image)
        fits = pixels.dtype.kind in "iu" and pixels.min() >= 0 and pixels.max() < 2**16
        pixels = pixels.astype(np.uint16 if fits else np.float32)
        if (clear := pixels == image.info.get("transparency", np.nan)).any():
            pixels[clear], notes = np.iinfo(np.uint16).max, [*notes, _ON_WHITE]
        return Picture(~pixels if is_negative else pixels, tuple(notes))
    mode = "L" if grey or image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getchannel("A").getextrema() != (255, 255):
            notes.append(_ON_WHITE)
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    # A few rows tell most colour from grey.
    if mode == "RGB" and all((rows == rows[..., :1]).all() for rows in (pixels[::64], pixels)):
        pixels = np.ascontiguousarray(pixels[..., 0])
    return Picture(pixels, tuple(notes))


def read_images(
    path: FilePath, *, grey: bool = False, size: Size | None = None, sub_folders_only: bool = False
) -> Dataset:
    """Read one image, or all in a folder and below it, each as a row.

    Row names are the paths within the folder, in natural order (2 before 10), and labels are the sub-folders
    that they lie in. Hidden files are passed over, and other files that are no images are counted in a note.
    All must have one size: ``size``, as (height, width), if it is given.
    """
    root = Path(os.path.expanduser(path))
    if not root.exists():
        raise FileNotFoundError(f"There is no folder or file {path}.")
    names = sorted(files_in(root), key=natural_order) if root.is_dir() else [root.name]
    others = [name for name in names if root.is_dir() and not is_image(name)]
    loose = [name for name in names if sub_folders_only and is_image(name) and not top_folder(name)]
    passed_over = {*others, *loose}
    if not (names := [name for name in names if name not in passed_over]) and loose:
        raise ValueError(f"{path} has no sub-folders of images. Put each person's in a folder of their name.")
    if not names:
        found = f" It holds {listing(others, 3)}: to read a table, name its file." if others else ""
        raise ValueError(f"There are no images ({', '.join(_FORMATS)}) in the folder {path}.{found}")
    files = [root / name for name in names] if root.is_dir() else [root]
    require_memory(2 * len(files) * read_image(files[0], grey=grey).pixels.nbytes, f"Reading {path}")
    pictures = [read_image(file, grey=grey) for file in files]
    _require_one_scale([picture.pixels for picture in pictures], files)
    pixels = stack_images([picture.pixels for picture in pictures], files, size)
    folders = np.array(list(map(top_folder, names)), object)
    notes = [*dict.fromkeys(note for picture in pictures for note in picture.notes)]
    if loose:
        notes.append(f"Passed over {count(len(loose), 'image')} in no sub-folder: {listing(loose, 3)}.")
    if others:
        notes.append(f"Passed over {count(len(others), 'other file')}: {listing(others, 3)}.")
    return Dataset(
        pixels.reshape(len(files), -1),
        row_names=np.array(names, object),
        id_name="file",
        labels=folders if any(folders) else None,
        label_name="folder" if any(folders) else None,
        image_shape=pixels.shape[1:],
        notes=tuple(notes),
    )


def _require_one_scale(images: list[np.ndarray], files: list[Path]) -> None:
    """In a file of decimals, white may be any number. Signed whole numbers come as floats too."""
    examples = {image.dtype.name: file for image, file in zip(images, files, strict=True)}
    if "float32" not in examples or len(examples) == 1:
        return
    if "uint8" in examples or any(np.any(image % 1) for image in images):
        raise ValueError(
            f"The pixels of {examples.pop('float32')} have no fixed range, and those of "
            f"{min(examples.values())} do, so they cannot be compared. Save all the images with one depth."
        )


def is_image(path: FilePath) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES


def stack_images(
    images: Sequence[np.ndarray], names: Sequence[object], size: Size | None = None
) -> np.ndarray:
    """Images as one array. Grey ones join colour ones, and 8-bit ones 16-bit ones; an odd size is refused."""
    others = "the others" if size is None else "the model's images"
    size = size or Counter(image.shape[:2] for image in images).most_common(1)[0][0]
    for image, name in zip(images, names, strict=True):
        if image.shape[:2] != size:
            raise ValueError(
                f"{name} is {size_in_words(image.shape)}, but {others} are {size_in_words(size)}. "
                "Crop or resize it to match."
            )
    if any(image.dtype == np.uint16 for image in images):
        images = [image * np.uint16(_SIXTEEN_BITS) if image.dtype == np.uint8 else image for image in images]
    if any(image.ndim == 3 for image in images):
        images = [np.dstack([image] * 3) if image.ndim == 2 else image for image in images]
    return np.stack(images)


def size_in_words(shape: Sequence[int]) -> str:
    return f"{shape[1]:,} wide and {shape[0]:,} high"


def as_pixels(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Values in an image's dtype, rounded and clipped if that holds whole numbers."""
    if dtype.kind in "iu" and values.dtype != dtype:
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)


def write_image(pixels: np.ndarray, path: FilePath) -> None:
    """Write pixels in the format that the suffix names, at high quality if that is lossy."""
    suffix = Path(path).suffix.lower()
    if pixels.dtype.kind == "f" and suffix not in (".tif", ".tiff"):
        raise ValueError(f"This image holds decimals, which {suffix} cannot. Write it as .tif.")
    if pixels.dtype == np.uint16 and (pixels.ndim == 3 or suffix not in _DEEP):
        warnings.warn(f"16-bit values were written to {suffix} with 8 bits.", UserWarning, stacklevel=2)
        pixels = as_pixels(pixels / _SIXTEEN_BITS, np.dtype(np.uint8))
    options = {} if suffix in _DEEP else {"quality": 95}
    with writing(path) as draft:
        Image.fromarray(pixels).save(draft, None, **options)


def write_images(rows: np.ndarray, like: Dataset, folder: Path) -> None:
    """Write each row as an image, under the name and in the shape and depth that `read_images` found."""
    for row, name in zip(rows, np.asarray(like.row_names), strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(as_pixels(row, like.values.dtype).reshape(like.image_shape or -1), folder / name)
