"""Describes a photo with a small network that was trained on ImageNet.

The network's first stage responds to colour, edges and texture, all of which haze changes, and
gives the learned features. Its classes tell an outdoor scene from a room or an object.
"""

import hashlib
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.photo.imagenet import CLASSES

PIXELS = 192**2  # that the network is shown; the time that it takes is in proportion
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # ImageNet's
FLOOR = 0.01  # added to a channel's mean before its logarithm is taken
REVISION = 1  # raise it with any change here that changes the learned features' values
MAX_WEIGHTS_BYTES = 60_000_000  # ResNet-18's take 47 MB, and deeper ResNets' take more


class Description(NamedTuple):
    """What the network makes of one photo."""

    features: Array  # the log of the mean of each of the first stage's 64 channels
    classes: Array  # the probability of each of ImageNet's classes


class SceneNetwork:
    """A ResNet-18 that runs on one CPU thread. It is safe to share between threads.

    `version` names the weights and the way in which they are used. Learned features can be compared
    only if they have the same version.
    """

    def __init__(self, weights: Path) -> None:
        """Loads a safetensors file. Raises `ValueError` if it is not an ImageNet ResNet-18's."""
        import onnxruntime  # these three are slow to import, and many maps get no photos
        from safetensors.numpy import load_file

        from hazegrid.photo.resnet import INPUT, resnet18

        problem = f"{weights} does not hold a ResNet-18 with ImageNet's {CLASSES:,} classes"
        if weights.stat().st_size > MAX_WEIGHTS_BYTES:
            raise ValueError(problem)
        with weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.version, self._input = f"resnet18-{digest[:8]}-{REVISION}", INPUT
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # replicas scale better than threads do
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        try:
            model = resnet18(load_file(weights))
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            trial = self.describe(np.zeros((32, 32, 3), np.uint8))
        except Exception as error:  # each library raises kinds of its own
            raise ValueError(problem) from error
        if len(trial.classes) != CLASSES or not np.isfinite(trial.classes).all():
            raise ValueError(problem)

    def describe(self, rgb: Array) -> Description:
        """Runs the network on the whole of an 8-bit picture, [row, column, channel]."""
        scale = math.sqrt(PIXELS / (rgb.shape[0] * rgb.shape[1]))
        small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        planes = ((small / np.float32(255) - MEAN) / STD).transpose(2, 0, 1)
        (means,), (logits,) = self._session.run(None, {self._input: planes[None].copy()})
        odds = np.exp(logits - logits.max())
        return Description(np.log(means + FLOOR), odds / odds.sum())
