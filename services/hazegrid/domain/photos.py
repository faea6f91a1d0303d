"""What is known of photos outside the library that examines them, which is slow to import."""

MAX_PHOTO_BYTES = 64_000_000
DEFAULT_NETWORK, NO_NETWORK = "timm/resnet18.a1_in1k", "none"


def is_picture(data: bytes) -> bool:
    """Whether a file begins as a JPEG, PNG, BMP, WebP or HEIC does."""
    is_plain = data.startswith((b"\xff\xd8\xff", b"\x89PNG", b"BM"))
    return is_plain or data[8:12] == b"WEBP" or data[4:8] == b"ftyp"
