"""Finds a network's weights in a folder, or fetches them from Hugging Face."""

import logging
import os
from pathlib import Path

from hazegrid.domain.photos import DEFAULT_NETWORK

FILE = "model.safetensors"


def find_weights(source: str = DEFAULT_NETWORK) -> Path:
    """Returns the weights' file, for a file, a folder or a model's name on Hugging Face.

    A model is downloaded once, into Hugging Face's cache, and is never updated. Raises `OSError` if
    the weights cannot be had.
    """
    folder = Path(os.path.expanduser(source))  # noqa: PTH111 (`Path` raises for an unknown user)
    if folder.is_file():
        return folder
    if folder.is_dir() or source.startswith((".", "/", "~")):
        if not (folder / FILE).is_file():
            raise FileNotFoundError(f"there is no {FILE} in {folder}")
        return folder / FILE
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import disable_progress_bars

    # Its retries and its progress bar would go to standard error, among a service's JSON lines.
    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)
    disable_progress_bars()
    try:
        cached = try_to_load_from_cache(source, FILE)
        return Path(cached if isinstance(cached, str) else hf_hub_download(source, FILE))
    except Exception as error:  # it raises its own kinds, and those of its HTTP clients
        cause = type(error.__cause__ or error).__name__
        raise OSError(
            f"{source} is no folder, and Hugging Face did not give it ({cause})"
        ) from error
