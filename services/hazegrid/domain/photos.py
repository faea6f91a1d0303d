"""The limit on a photo's size, which its upload and its decoder both apply."""

MOST_PHOTO_BYTES = 64_000_000
