"""From a photo's bytes to numbers and a verdict. Reads no clock and uses no trained model."""

from hazegrid.photo.examination import Examination, examine

__all__ = ["Examination", "examine"]
