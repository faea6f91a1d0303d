"""Message catalogues, which translate the pages, the health advice and the notices.

English is the source: the code holds each English text, and a gettext PO file gives its
translation. A text may have `{named}` placeholders. `hazegrid.tools.catalogues` finds the texts by
their calls, so give `translatable`, `t` and `tn` literal strings.
"""

SOURCE_LANGUAGE = "en"


def translatable(text: str) -> str:
    """Marks an English text for the catalogues, and returns it. It is translated where shown."""
    return text
