"""Small changes to valid samples. Each function takes the `Random` that hypothesis steers."""

import copy
import json

import numpy as np

from hazegrid.formats.arrays import pack, unpack

DEEP = "\0deep\0"  # stands for nesting that Python's own parsers cannot follow
NUMBERS = [0, -1, 1, 2, 255, 65536, 2**31, 2**63, -(2**63), 10**30, 0.5, -1e-320, 1e308, -1e308]
TEXTS = ["", " ", "\0", "..", "/", "a/../b", "名", "\u202e", "x" * 300, "9" * 5000, "nan", "1e999"]
TIMES = ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "2025-03-01", "2025-03-01T12:00"]
VALUES = [*NUMBERS, *TEXTS, *TIMES, float("nan"), float("inf"), True, None, [], {}, [[]], DEEP]


def some(random):
    """How many changes to make."""
    return range(random.randint(1, 3))


def mutated_bytes(random, data):
    for _ in some(random):
        start = random.randint(0, len(data))
        stop = start + random.choice([0, 1, 1, 4, 64, len(data)])
        pieces = [b"", b"\0", b"\xff" * 4, b"\n", b'"', b" ", b"9" * 5000, b"[" * 5000]
        flipped = bytes(byte ^ 1 for byte in data[start:stop][:8])
        data = data[:start] + random.choice([*pieces, flipped, data[start:stop] * 2]) + data[stop:]
    return data


def mutated_document(random, document, values=VALUES):
    """Decoded JSON or TOML, with parts replaced, dropped, repeated or added at any depth."""
    root = [copy.deepcopy(document)]
    for _ in some(random):
        holder, key = root, 0
        while isinstance(node := holder[key], dict | list) and node and not _is_array(node):
            if holder is not root and random.randint(0, 5) == 5:
                break
            holder, key = (
                node,
                random.choice([*node] if isinstance(node, dict) else range(len(node))),
            )
        change, value = random.randint(0, 5), copy.deepcopy(random.choice(values))
        if _is_array(node) and change:
            holder[key] = json.loads(json.dumps(pack(mutated_array(random, unpack(node)))))
        elif change == 1 and holder is not root:
            del holder[key]
        elif change == 2 and isinstance(holder, dict):
            holder[random.choice(["-1", "99999999999", *TEXTS])] = node
        elif change == 2:
            holder.append(copy.deepcopy(node))
        elif change == 3 and type(node) in (int, float):
            holder[key] = random.choice([-node, node + 1, node * 1000, *NUMBERS])
        else:
            holder[key] = value
    return root[0]


def _is_array(node):
    try:
        return isinstance(node, list) and node[0][0] in "<|" and unpack(node) is not None
    except (TypeError, ValueError, LookupError, OverflowError):
        return False


def mutated_array(random, array):
    changed = array.copy()
    if changed.size and array.dtype.kind in "iuf":
        odd = np.array(random.choice([0, -1, 255, 1000, 2**15 - 1])).astype(array.dtype)
        changed.flat[random.choice([0, 1 % changed.size, random.randrange(changed.size)])] = odd
    flat = array.ravel()
    others = [flat, flat[:0], flat[1:], array.T, array[None], np.zeros_like(array)]
    return random.choice([changed, changed, changed, *others, np.ones(array.shape, "<f8") * 1e30])


def as_json(document):
    deep = "[" * 5000 + "]" * 5000
    return json.dumps(document, separators=(",", ":")).replace(json.dumps(DEEP), deep).encode()


def mutated_json(random, text):
    if random.randint(0, 7) == 7:
        return mutated_bytes(random, text)
    return as_json(mutated_document(random, json.loads(text)))
