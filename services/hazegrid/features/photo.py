"""Re-exports `hazegrid.photo.examination` under the name that the user documentation gives."""

from hazegrid.photo.examination import Examination, examine

__all__ = ["Examination", "examine"]
