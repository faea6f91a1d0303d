"""What a 12 MP JPEG costs to examine, beside OpenCV's quarter-size decode of it.

Arguments: [JPEG...]

With no file, it draws two: one as grainy as a phone's photo, and one smooth, which decodes
faster and so is the harder case. Times are CPU time on one thread.
"""

import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.clock import in_turns
from benchmarks.targets import at_most, report
from hazegrid.photo.examination import examine

LIMIT = 2.0


def drawn(grain):
    rng = np.random.default_rng(0)
    blocks = rng.integers(20, 160, (60, 80, 3), np.uint8)
    blocks[:25] = (230, 190, 150)
    picture = cv2.resize(blocks, (4000, 3000), interpolation=cv2.INTER_NEAREST)
    picture += rng.integers(0, grain + 1, (3000, 4000, 1), np.uint8)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def quarter_decode(data):
    cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_REDUCED_COLOR_4)


def main(*names):
    cv2.setNumThreads(1)
    files = {name: Path(name).read_bytes() for name in names}
    for name, data in (files or {"grainy": drawn(12), "smooth": drawn(0)}).items():
        seconds = in_turns(21, partial(examine, data), partial(quarter_decode, data))
        ours, peer = 1000 * np.median(seconds, axis=1)
        note = f"{ours:.0f} ms against {peer:.0f}, for {len(data) / 1e6:.1f} MB"
        yield at_most(f"Examining, over decoding, {name}", ours / peer, LIMIT, note=note)


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
