"""Health advice for each level of each air-quality scale.

The wording is Hazegrid's own, and follows the guidance of each scale's publisher.
"""

from pydantic import BaseModel, Field


class Advice(BaseModel, frozen=True):
    """What people should do at one level of air quality."""

    everyone: str
    sensitive: str = Field(description="Advice for the scale's `sensitive_groups`.")


def _levels(*pairs: tuple[str, str]) -> tuple[Advice, ...]:
    return tuple(Advice(everyone=everyone, sensitive=sensitive) for everyone, sensitive in pairs)


_USUAL = "Go outside as usual."
_SHORTER = "Keep activity outside shorter and lighter, with more breaks."
_NOT_HARD = "Avoid long or hard activity outside. Move it indoors, or put it off."
_IF_SORE = "If your eyes or throat are sore or you cough, think about less hard activity outside."

CHINA = _levels(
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

UNITED_STATES = _levels(
    (_USUAL, _USUAL),
    (_USUAL, "If you are unusually sensitive, think about shorter, lighter activity outside."),
    (_USUAL, _SHORTER),
    (_SHORTER, _NOT_HARD),
    (_NOT_HARD, "Avoid all physical activity outside."),
    ("Avoid all physical activity outside.", "Stay indoors, and take it easy."),
)

# India's scale states health effects, and gives no instructions.
INDIA = _levels(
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
)

EUROPE = _levels(
    (_USUAL, _USUAL),
    (_USUAL, _USUAL),
    (_USUAL, "If you have symptoms, think about less hard activity outside."),
    (_IF_SORE, "Think about being less active, above all outside or if you have symptoms."),
    (_IF_SORE, "Be less active, above all outside or if you have symptoms."),
    ("Be less active outside.", "Avoid physical activity outside."),
)

YOUNG_OLD_OR_ILL = "Children, older people, and people with heart or lung disease"
