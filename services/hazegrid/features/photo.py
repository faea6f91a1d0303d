"""The public name of photo examination, which the user docs give."""

from hazegrid.photo import Examination, examine

__all__ = ["Examination", "examine"]
