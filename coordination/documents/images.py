"""Reads images with Pillow, and brings them into a form that every model and browser takes."""

from io import BytesIO

from PIL import ExifTags, Image, ImageOps

from coordination.documents.kinds import TOO_LARGE, Document, Page, Unreadable
from coordination.rules.limits import MB

FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF")  # of the others, EPS would start Ghostscript
LEFT_ALONE = MB  # an ordinary image up to this size is not compressed again


def read(data: bytes) -> Document:
    with _opened(data) as image:
        count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1  # a fax, but no animation
        image.draft(None, (1, 1))  # the quickest way through a JPEG
        image.seek(count - 1)
        image.load()  # finds one that was cut short
        return Document("image", (Page("", scanned=True),) * count)


def picture(data: bytes, number: int, side: int) -> bytes:
    """Returns one page as a PNG or JPEG: upright, on white, and at most `side` pixels each way."""
    with _opened(data) as image:
        upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        plain = image.format in ("PNG", "JPEG") and image.mode in ("1", "L", "P", "RGB")
        small = len(data) <= LEFT_ALONE and max(image.size) <= side
        if upright and plain and small and not image.has_transparency_data:
            return data
        image.seek(number)
        image.draft(None, (side, side))
        page = ImageOps.exif_transpose(image)
    if page.mode.startswith("I;16"):  # converting would clip it to white
        page = page.convert("I").point(lambda value: value / 256)
    page = page.convert("RGBA")
    page.thumbnail((side, side))
    return jpeg(Image.alpha_composite(Image.new("RGBA", page.size, "white"), page))


def jpeg(image: Image.Image) -> bytes:
    image.convert("RGB").save(saved := BytesIO(), "JPEG", quality=85)
    return saved.getvalue()


def _opened(data: bytes) -> Image.Image:
    try:
        return Image.open(BytesIO(data), formats=FORMATS)
    except Image.DecompressionBombError:
        raise Unreadable(TOO_LARGE) from None
