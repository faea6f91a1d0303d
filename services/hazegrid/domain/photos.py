"""Photos, and what becomes of them."""

MOST_PHOTO_BYTES = 64_000_000
