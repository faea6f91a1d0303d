"""A level's name and its health advice, in a reader's language. Levels count from 1."""

from hazegrid.domain.advice import Advice
from hazegrid.domain.scales import Scale
from hazegrid.i18n.translator import Translator


def level_name(scale: Scale, level: int, words: Translator) -> str:
    return words.in_context(scale.title, scale.levels[level - 1])


def advice_for(scale: Scale, level: int, words: Translator) -> Advice:
    advice = scale.advice[level - 1]
    return Advice(everyone=words.t(advice.everyone), sensitive=words.t(advice.sensitive))


def disputed_advice(scale: Scale, level: int, worst_level: int, words: Translator) -> Advice:
    """Returns advice for a disputed estimate, which covers both of its explanations.

    `level` is the level of the estimate, and `worst_level` is that of the top of its 90% interval.
    """
    usual, worst = advice_for(scale, level, words), advice_for(scale, worst_level, words)
    worst_name = level_name(scale, worst_level, words)

    def both(if_right: str, if_worst: str) -> str:
        text = words.t("This estimate is in doubt. If it is right: {advice}", advice=if_right)
        if if_worst == if_right:
            return text
        other = words.t("If the air is “{level}”: {advice}", level=worst_name, advice=if_worst)
        return f"{text} {other}"

    everyone = both(usual.everyone, worst.everyone)
    return Advice(everyone=everyone, sensitive=both(usual.sensitive, worst.sensitive))
