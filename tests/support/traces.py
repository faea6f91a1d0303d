"""Searches every byte of a store for what a device has left there."""

import base64
import json
import re
from contextlib import suppress

import numpy as np
import zstandard

from hazegrid.domain.devices import device_code
from hazegrid.storage.photos import EXAMINED

ZSTD = re.compile(re.escape(b"\x28\xb5\x2f\xfd"))
BASE64 = re.compile(rb"[A-Za-z0-9+/]{12,}")


def files_in(folder):
    """With the hidden ones: drafts, and SQLite's own."""
    found = {}
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            found[str(path.relative_to(folder))] = path.read_bytes()
    return found


def opened(data):
    """The bytes, each zstd frame in them, and each run of base64 in those."""
    layers = [data]
    for frame in ZSTD.finditer(data):
        with suppress(zstandard.ZstdError):
            reader = zstandard.ZstdDecompressor().decompressobj()
            layers.append(reader.decompress(data[frame.start() :]))
    runs = [run for layer in layers for run in BASE64.findall(layer)]
    return b"\n".join([*layers, *(base64.b64decode(run + b"A" * (-len(run) % 4)) for run in runs)])


def traces(files, needles):
    """The files in which each needle is found, by its name."""
    contents = {name: name.encode() + b"\n" + opened(data) for name, data in files.items()}
    found = {
        what: sorted(name for name, data in contents.items() if needle in data)
        for what, needle in needles.items()
    }
    return {what: names for what, names in found.items() if names}


def needles_of(store, device_id):
    """Its names, and all that was measured of its photos. Take them before it is erased."""
    code = device_code(device_id)
    needles = {"code": code.encode(), "code as a number": np.uint64(int(code, 16)).tobytes()}
    for key in (name for name in store.names(EXAMINED) if name.startswith(code)):
        seen = json.loads(store.get(f"{EXAMINED}/{key}"))
        needles[f"key {key}"] = key.removeprefix(code).encode()
        if seen["type"] == "photo-features":
            needles[f"fingerprint {key}"] = seen["fingerprint"].encode()
            for array in ("features", "thumbnail", "view"):
                needles[f"{array} {key}"] = base64.b64decode(seen[array][2])
    return needles
