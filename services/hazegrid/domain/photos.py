"""The size limit of a photo, which both the upload route and the decoder apply."""

MAX_PHOTO_BYTES = 64_000_000
