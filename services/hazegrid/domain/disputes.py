"""The causes of disputed estimates.

An estimate is disputed when the readings have two explanations, such as smoke or a broken sensor,
and the evidence does not yet decide between them.
"""

from typing import Literal, get_args

from hazegrid.i18n import translatable

Dispute = Literal["high-reading", "low-reading", "fog"]

# A cause's code is its index here plus 1. Codes are stored and public, so add only at the end.
DISPUTES: tuple[Dispute, ...] = get_args(Dispute)
UNDISPUTED = 0
CAUSE_BY_CODE: tuple[Dispute | None, ...] = (None, *DISPUTES)

REASONS: dict[Dispute, str] = {
    "high-reading": translatable(
        "A station nearby reads far above those around it, and it cannot yet be told "
        "whether that is smoke or a fault."
    ),
    "low-reading": translatable(
        "Readings nearby are so low that they may come from a fault rather than from clean air."
    ),
    "fog": translatable(
        "The air is so humid that low-cost sensors count water as particles, and no reference "
        "station can check them."
    ),
}

CODES_DESCRIBED = ", ".join(f"{code} `{cause}`" for code, cause in enumerate(DISPUTES, 1))
