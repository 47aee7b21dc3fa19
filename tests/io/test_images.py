import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from fewdims.io.images import read_image, read_images, write_image
from fewdims.io.writers.drafts import writing_folder

COLOUR = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GREY = COLOUR[..., 0].copy()
DEEP = GREY * np.uint16(250) + 3


def save(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


@pytest.mark.parametrize(
    ("pixels", "suffixes"),
    [
        (COLOUR, "png tif bmp ppm"),
        (GREY, "PNG gif pgm"),
        (DEEP, "png tif pgm"),
        (GREY / np.float32(7), "tif"),
    ],
)
def test_lossless_formats_give_back_what_was_written(pixels, suffixes, tmp_path):
    for suffix in suffixes.split():
        write_image(pixels, tmp_path / f"a.{suffix}")
        assert_array_equal(read_image(tmp_path / f"a.{suffix}").pixels, pixels, strict=True)


def test_a_format_too_shallow_warns_or_refuses(tmp_path):
    with pytest.warns(UserWarning, match="8 bits"):
        write_image(DEEP, tmp_path / "a.bmp")
    assert_allclose(read_image(tmp_path / "a.bmp").pixels, DEEP / 257, atol=0.5)
    with pytest.raises(ValueError, match=r"\.tif"):
        write_image(GREY / 7, tmp_path / "a.png")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_a_photograph_taken_sideways_is_turned_upright(suffix, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    path = save(
        np.rot90(GREY).copy(),
        tmp_path / f"a.{suffix}",
        exif=exif,
        **{"quality": 100} if suffix == "jpg" else {},
    )
    assert_allclose(read_image(path).pixels.astype(int), GREY, atol=2)


def test_palettes_transparency_and_other_modes(tmp_path):
    palette = Image.fromarray(np.arange(48, dtype=np.uint8).reshape(6, 8))
    palette.putpalette(COLOUR.tobytes())
    assert_array_equal(read_image(save(palette, tmp_path / "p.png")).pixels, COLOUR)
    assert_array_equal(
        read_image(save(Image.fromarray(COLOUR).convert("CMYK"), tmp_path / "c.tif")).pixels, COLOUR
    )
    assert_array_equal(read_image(save(GREY > 99, tmp_path / "b.png")).pixels, 255 * (GREY > 99))
    alpha = np.full_like(GREY, 255)
    alpha[0, 0] = 0
    for pixels, path in (
        (COLOUR, save(np.dstack([COLOUR, alpha]), tmp_path / "rgba.png")),
        (GREY, save(np.dstack([GREY, alpha]), tmp_path / "la.png")),
        (COLOUR, save(palette, tmp_path / "t.png", transparency=palette.getpixel((0, 0)))),
    ):
        found, expected = read_image(path), pixels.copy()
        expected[0, 0] = 255
        assert_array_equal(found.pixels, expected, strict=True)
        assert "white" in found.notes[0]


@pytest.mark.parametrize("keep", [0, 10, 100])
def test_a_damaged_file_is_named(keep, tmp_path):
    path = save(COLOUR, tmp_path / "cut.png")
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ValueError, match=r"cut\.png is not a readable image"):
        read_images(tmp_path)


def test_a_folder_as_people_keep_it(tmp_path):
    names = ["s2/2.PNG", "s2/10.png", "s2/old/1.png", "S3/é ².png", "s10/1.png"]
    for name, pixels in zip(
        names, [GREY, np.dstack([GREY] * 3), GREY * np.uint16(257), GREY, GREY], strict=True
    ):
        save(pixels, tmp_path / name)
    for name in (".DS_Store", "s2/._2.PNG", "s2/Thumbs.db", "__MACOSX/s2/2.png", ".git/a.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("not an image")
    (tmp_path / "s2/loop").symlink_to(tmp_path)
    found = read_images(tmp_path)
    assert list(found.row_names) == names
    assert list(found.labels) == ["s2", "s2", "s2", "S3", "s10"]
    assert_array_equal(found.values, np.tile(GREY.ravel() * np.uint16(257), (5, 1)))
    assert found.notes == ("Passed over 1 other file: 'notes.txt'.",)


def test_the_odd_size_is_named_even_if_it_comes_first(tmp_path):
    for name, pixels in (("1.png", GREY[:4]), ("2.png", GREY), ("3.png", COLOUR)):
        save(pixels, tmp_path / name)
    with pytest.raises(ValueError, match=r"1\.png is 8 wide and 4 high"):
        read_images(tmp_path)


def test_a_folder_is_written_whole_or_not_at_all(tmp_path):
    def fail():
        with writing_folder(tmp_path / "out") as draft:
            save(GREY, draft / "a.png")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert not list(tmp_path.iterdir())
    (tmp_path / "out").mkdir()
    with writing_folder(tmp_path / "out") as draft:
        save(GREY, draft / "a.png")
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "a.png"]
    with pytest.raises(FileExistsError):
        fail()


def test_sixteen_bits_are_read_as_a_viewer_shows_them(tmp_path):
    negative = save(DEEP, tmp_path / "x-ray.tif", tiffinfo={262: 0})
    assert_array_equal(read_image(negative).pixels, 65535 - DEEP)
    picture = read_image(save(DEEP, tmp_path / "cut-out.png", transparency=int(DEEP[0, 0])))
    assert_array_equal(picture.pixels, np.where(DEEP[0, 0] == DEEP, 65535, DEEP))
    assert "white" in picture.notes[0]


@pytest.mark.parametrize("other", [GREY, DEEP])
def test_decimals_do_not_join_pixels_of_a_fixed_range(other, tmp_path):
    save(other, tmp_path / "1.png")
    save(GREY / np.float32(255), tmp_path / "2.tif")
    with pytest.raises(ValueError, match=r"2\.tif have no fixed range, and those of .*1\.png do"):
        read_images(tmp_path)


def test_a_tiff_file_says_whether_its_pixels_are_signed(tmp_path):
    signed = save(GREY, tmp_path / "a.tif", tiffinfo={339: 2})
    assert_array_equal(read_image(signed).pixels, GREY.view(np.int8))
    large = GREY.astype(np.uint32) << 24
    content = save(large.view(np.int32), tmp_path / "b.tif").read_bytes()
    signed_tag, unsigned_tag = (struct.pack("<HHII", 339, 3, 1, code) for code in (2, 1))
    (tmp_path / "b.tif").write_bytes(content.replace(signed_tag, unsigned_tag))
    assert_array_equal(read_image(tmp_path / "b.tif").pixels, large)


def test_signed_scans_keep_their_values_whether_or_not_any_is_negative(tmp_path):
    scans = [GREY.astype(np.int32), GREY.astype(np.int32) - 1000]
    for number, scan in enumerate(scans):
        save(scan, tmp_path / f"{number}.tif")
    assert_array_equal(read_images(tmp_path).values, np.reshape(scans, (2, -1)))
