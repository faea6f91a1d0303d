"""The upgrades of `forecast`'s checkpointed state from each version to the next."""

from hazegrid.formats import Document, Upgrades


def wrap_standing_alerts(state: Document) -> None:
    raised = state["watch"]["raised"]
    for code, alert in raised.items():
        site = f"{float(alert['lat'])},{float(alert['lon'])}"
        raised[code] = {"alert": alert, "told": alert["live"], "site": site}


UPGRADES: Upgrades = {2: [wrap_standing_alerts]}
