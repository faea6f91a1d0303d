"""Health advice for each level of each air-quality scale.

The wording is Hazegrid's own, and follows the guidance of each scale's publisher.
"""

from pydantic import BaseModel, Field

from hazegrid.domain.scales import SCALES, ScaleName


class Advice(BaseModel):
    """What people should do at one level of air quality."""

    everyone: str
    sensitive: str = Field(description="Advice for the scale's `sensitive_groups`.")


def _levels(*pairs: tuple[str, str]) -> tuple[Advice, ...]:
    return tuple(Advice(everyone=everyone, sensitive=sensitive) for everyone, sensitive in pairs)


_USUAL = "Go outside as usual."
_SHORTER = "Keep activity outside shorter and lighter, with more breaks."
_NOT_HARD = "Avoid long or hard activity outside. Move it indoors, or put it off."
_IF_SORE = "If your eyes or throat are sore or you cough, think about less hard activity outside."

_CHINA = _levels(
    (_USUAL, _USUAL),
    (_USUAL, "If you are one of the few who are unusually sensitive, spend less time outside."),
    (
        "Go outside as usual, but you may notice irritation.",
        "Do less long or hard exercise outside.",
    ),
    ("Exercise a little less outside.", "Avoid long or hard exercise outside."),
    ("Exercise less outside.", "Stay indoors, and do not exercise outside."),
    ("Avoid being active outside.", "Stay indoors, and avoid exertion."),
)

ADVICE: dict[ScaleName, tuple[Advice, ...]] = {
    "cn-2012": _CHINA,
    "cn-2026": _CHINA,
    "us-2024": _levels(
        (_USUAL, _USUAL),
        (_USUAL, "If you are unusually sensitive, think about shorter, lighter activity outside."),
        (_USUAL, _SHORTER),
        (_SHORTER, _NOT_HARD),
        (_NOT_HARD, "Avoid all physical activity outside."),
        ("Avoid all physical activity outside.", "Stay indoors, and take it easy."),
    ),
    # India's scale states health effects, and gives no instructions.
    "in-naqi": _levels(
        ("Little effect on health.", "Little effect on health."),
        ("Little effect on health.", "Breathing may be slightly uncomfortable."),
        ("The risk is mainly to sensitive people.", "Breathing may be uncomfortable."),
        (
            "A long time in this air can make breathing uncomfortable.",
            "Even a short time in this air may be uncomfortable.",
        ),
        (
            "A long time in this air can cause illness of the airways.",
            "Illness is more likely, and may be worse.",
        ),
        ("This air can harm even healthy people.", "This air can harm you seriously."),
    ),
    "eu-2024": _levels(
        (_USUAL, _USUAL),
        (_USUAL, _USUAL),
        (_USUAL, "If you have symptoms, think about less hard activity outside."),
        (_IF_SORE, "Think about being less active, above all outside or if you have symptoms."),
        (_IF_SORE, "Be less active, above all outside or if you have symptoms."),
        ("Be less active outside.", "Avoid physical activity outside."),
    ),
}


def disputed_advice(scale: ScaleName, level: int, worst_level: int) -> Advice:
    """Returns advice for a disputed estimate, which covers both of its explanations.

    `level` is the level of the estimate, and `worst_level` is the level of the top of its 90%
    interval. Levels count from 1.
    """
    usual, worst = ADVICE[scale][level - 1], ADVICE[scale][worst_level - 1]
    worst_name = SCALES[scale].levels[worst_level - 1]

    def both(if_right: str, if_worst: str) -> str:
        text = f"This estimate is in doubt. If it is right: {if_right}"
        return text if if_worst == if_right else f"{text} If the air is “{worst_name}”: {if_worst}"

    everyone = both(usual.everyone, worst.everyone)
    return Advice(everyone=everyone, sensitive=both(usual.sensitive, worst.sensitive))


_YOUNG_OLD_OR_ILL = "Children, older people, and people with heart or lung disease"

SENSITIVE_GROUPS: dict[ScaleName, str] = {
    "cn-2012": _YOUNG_OLD_OR_ILL,
    "cn-2026": _YOUNG_OLD_OR_ILL,
    "us-2024": f"{_YOUNG_OLD_OR_ILL}; also teenagers, pregnant people and outdoor workers",
    "in-naqi": _YOUNG_OLD_OR_ILL,
    "eu-2024": "Adults and children with breathing problems, and adults with heart disease",
}
