"""The figures of docs/accuracy.md on the filter, orientations, copies and views.

python -m tests.photos.figures
"""

from collections import Counter
from functools import partial
from itertools import combinations, pairwise

import cv2
import numpy as np

from hazegrid.photo.examination import examine
from hazegrid.photo.network import SceneNetwork
from hazegrid.photo.weights import find_weights
from tests.photos import pictures as p

COPY, SAME_VIEW = 1.0, 0.45


def examined(rows):
    return [examine(row["path"].read_bytes()) for row in rows]


def seen(rgb):
    return examine(p.encoded(rgb))


def verdicts(name, photos):
    codes = Counter(photo.refusal.code if photo.refusal else "accepted" for photo in photos)
    print(f"{name}, {codes.total()} photos: {dict(codes.most_common())}")


def spread(name, values, threshold):
    least, middle, most = np.quantile(values, [0, 0.5, 1])
    print(
        f"{name}, {len(values)} pairs: least {least:.2f}, median {middle:.2f}, most {most:.2f}; "
        f"{np.mean(np.array(values) >= threshold):.1%} reach {threshold}"
    )


def fogged(rgb):
    """Lit by its own sky, as fog is."""
    return seen(p.hazed(rgb, 0.1, p.to_light(rgb[30:130]).mean((0, 1)), receding=True))


def filter_figures(outdoors, network):
    judge, india = partial(examine, network=network), p.index("india-nepal")
    sets = {
        "Milan": p.index("milan"),
        "India and Nepal, Mumbai": [row for row in india if row["site"] == "Mumbai"],
        "India and Nepal, elsewhere": [row for row in india if row["site"] != "Mumbai"],
    }
    for kind in ("indoor", "night", "close-up", "screenshot"):
        sets[kind] = [row for row in p.index("unusable") if row["category"] == kind]
    print("The filter, with the network" if network else "The filter, without the network")
    for name, rows in sets.items():
        verdicts(name, [judge(row["path"].read_bytes()) for row in rows])
    changes = {
        "smog, t 0.3": lambda rgb: p.hazed(rgb, 0.3, receding=True),
        "smog, t 0.05": lambda rgb: p.hazed(rgb, 0.05, receding=True),
        "dust, t 0.2": lambda rgb: p.hazed(rgb, 0.2, (0.55, 0.38, 0.17), receding=True),
        "dim smog, t 0.2": lambda rgb: p.hazed(rgb * 0.6, 0.2, (0.16, 0.15, 0.13), receding=True),
        "out of focus": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), rgb.shape[1] / 100),
        "shaken": lambda rgb: cv2.blur(rgb, (rgb.shape[1] // 20, 1)),
    }
    for name, change in changes.items():
        verdicts(f"simulated {name}", [judge(p.encoded(change(rgb))) for rgb in outdoors])


def main():
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    milan_rows, india_rows = p.index("milan"), p.index("india-nepal")
    milan, india = examined(milan_rows), examined(india_rows)
    sited = [(row["site"], photo) for row, photo in zip(india_rows, india, strict=True)]
    frames = [p.pixels(row["path"]) for row in milan_rows[::10]]
    casual = [p.pixels(row["path"]) for row in india_rows[::6] if row["site"] != "Mumbai"]
    for network in (SceneNetwork(find_weights()), None):
        filter_figures(frames + casual, network)
    for name, options in (
        ("PNG", {"compress_level": 0}),
        ("JPEG", {"quality": 95}),
        ("JPEG", {"quality": 90}),
    ):
        ranges = [p.orientation_spread(rgb, name, **options) for rgb in frames[::6] + casual[::7]]
        middle, most = np.median(ranges), max(ranges)
        print(f"orientations, {name} {options}, {len(ranges)} photos: {middle=:.1%}, {most=:.1%}")

    for name, originals, copies in (
        ("Milan", frames, [(1, 60), (0.5, 75), (0.33, 50)]),
        ("India and Nepal", casual, [(1, 60), (0.8, 75)]),
    ):
        firsts = [(rgb, examine(p.encoded(rgb, "BMP"))) for rgb in originals]
        gaps = [p.difference(a, examine(p.copied(rgb, *c))) for rgb, a in firsts for c in copies]
        spread(f"likeness, {name}, copies", gaps, COPY)
    spread("likeness, Milan, any two", [p.difference(*two) for two in combinations(milan, 2)], COPY)
    hourly = [two for two in pairwise(milan_rows) if two[0]["group"] == two[1]["group"]][::3]
    gaps = [p.difference(*(fogged(p.pixels(row["path"])) for row in two)) for two in hourly]
    spread("likeness, Milan, successive frames in simulated fog", gaps, COPY)

    spread("view, Milan, any two", [p.cosine(*two) for two in combinations(milan, 2)], SAME_VIEW)
    moved = [seen(p.held_by_hand(rgb, rng)) for rgb in frames]
    spread("view, Milan, moved", [p.cosine(a, b) for a in moved for b in milan[5::10]], SAME_VIEW)
    again = [
        p.cosine(seen(rgb), seen(p.held_by_hand(p.hazed(rgb, 0.3, receding=True), rng)))
        for rgb in casual
    ]
    spread("view, India and Nepal, hazed and moved", again, SAME_VIEW)
    others = [p.cosine(a, b) for (x, a), (y, b) in combinations(sited[::2], 2) if x != y]
    spread("view, India and Nepal, different sites", others, SAME_VIEW)


if __name__ == "__main__":
    main()
