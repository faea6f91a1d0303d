"""The upgrades of `api`'s checkpointed state from each released version to the next."""

from hazegrid.formats import Document, Upgrades


def add_disputed(state: Document) -> None:
    for hours in state["watch"]["air"].values():
        for air in hours.values():
            air["disputed"] = False


def rename_watch_fields(state: Document) -> None:
    watch = state["watch"]
    watch["estimates"], watch["id_sequence"] = watch.pop("air"), watch.pop("looks")
    for hours in watch["estimates"].values():
        for estimate in hours.values():
            estimate["observed"] = estimate.pop("heard")


def wrap_standing_alerts(state: Document) -> None:
    """Also drops the places' recent estimates, which are read again from the history."""
    watch = state["watch"]
    estimates, newest = watch.pop("estimates"), watch["newest"]
    watch["id_time"] = max(watch.pop("min_id_time", newest), newest)
    for code, alert in watch["raised"].items():
        was_observed = estimates.get(code, {}).get(alert["time"], {}).get("observed", True)
        watch["raised"][code] = {
            "alert": alert,
            "told": alert["live"],
            "site": f"{float(alert['lat'])},{float(alert['lon'])}",
            "basis": {"provisional": not was_observed, "age": 0},
        }


UPGRADES: Upgrades = {2: [add_disputed, rename_watch_fields, wrap_standing_alerts]}
