"""Re-exports parts of `hazegrid.photo` under the name that the user documentation gives."""

from hazegrid.photo.examination import Examination, examine
from hazegrid.photo.network import SceneNetwork
from hazegrid.photo.weights import find_weights

__all__ = ["Examination", "SceneNetwork", "examine", "find_weights"]
