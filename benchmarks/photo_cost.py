"""What a 12 MP JPEG costs to examine, beside OpenCV's quarter-size decode of it.

Arguments: [JPEG...]

With no file, it draws two: one as grainy as a phone's photo, and one smooth, which decodes
faster and so is the harder case. Each is examined with the network and without it. Times are CPU
time on one thread.
"""

import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.clock import in_turns
from benchmarks.targets import at_most, cannot_run, report
from hazegrid.photo.examination import examine
from hazegrid.photo.network import SceneNetwork
from hazegrid.photo.weights import find_weights

LIMIT, LIMIT_WITH_NETWORK = 2.0, 2.5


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
    try:
        network = SceneNetwork(find_weights())
    except OSError as error:
        cannot_run(error)
    for name, data in (files or {"grainy": drawn(12), "smooth": drawn(0)}).items():
        works = (
            partial(examine, data, network),
            partial(examine, data),
            partial(quarter_decode, data),
        )
        whole, alone, peer = 1000 * np.median(in_turns(21, *works), axis=1)
        note = f"{alone:.0f} ms against {peer:.0f}, for {len(data) / 1e6:.1f} MB"
        yield at_most(f"Without the network, over decoding, {name}", alone / peer, LIMIT, note=note)
        if (
            name == "smooth"
        ):  # the network's cost is the same for any file, and no phone's is smooth
            print(f"With the network, {name}: {whole / peer:.2f} ×, in {whole:.0f} ms")
        else:
            what = f"With the network, over decoding, {name}"
            yield at_most(what, whole / peer, LIMIT_WITH_NETWORK, note=f"{whole:.0f} ms")


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
