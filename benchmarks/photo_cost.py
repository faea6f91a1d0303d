"""What a 12 MP JPEG costs to examine, beside OpenCV's quarter-size decode of it.

    python benchmarks/photo_cost.py [JPEG...]

With no file, it draws two: one as grainy as a phone's photo, and one smooth, which decodes
faster and so is the harder case. Times are CPU time on one thread. Exits 1 past the limit.
"""

import statistics
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from hazegrid.features.photo import examine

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


def milliseconds(work, data):
    start = time.process_time()
    work(data)
    return 1000 * (time.process_time() - start)


def ratio(name, data):
    # In turns, so that a busy spell slows both.
    rounds = [(milliseconds(examine, data), milliseconds(quarter_decode, data)) for _ in range(21)]
    ours, peer = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{name}, {len(data) / 1e6:.1f} MB: examine {ours:.0f} ms, quarter-size decode "
        f"{peer:.0f} ms, ratio {ours / peer:.2f} (limit {LIMIT})"
    )
    return ours / peer


if __name__ == "__main__":
    cv2.setNumThreads(1)
    files = {name: Path(name).read_bytes() for name in sys.argv[1:]}
    files = files or {"grainy": drawn(12), "smooth": drawn(0)}
    sys.exit(max(ratio(name, data) for name, data in files.items()) > LIMIT)
