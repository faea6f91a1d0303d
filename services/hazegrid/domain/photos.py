"""The limit on a photo's size, and the choices of network that examine photos."""

MAX_PHOTO_BYTES = 64_000_000
DEFAULT_NETWORK, NO_NETWORK = "timm/resnet18.a1_in1k", "none"
