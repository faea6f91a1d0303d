"""`hazegrid notify test`, which sends a test notice to the operator's addresses."""

import secrets
from typing import Annotated

from typer import Argument, Typer

from hazegrid.cli.options import StoredData, StoredRegion, load_settings, open_region
from hazegrid.domain.errors import UserError
from hazegrid.runtime.console import echo

commands = Typer(help="Check the addresses that notices are sent to.", no_args_is_help=True)


@commands.command("test")
def send_test_notice(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[NAME]...", help="Names from HAZEGRID_NOTIFY_URLS.", show_default="all"),
    ] = None,
    region: StoredRegion = None,
    data: StoredData = None,
) -> None:
    """Send a test notice to a city's addresses, and say which of them accepted it."""
    from hazegrid.pipeline.notify.channels import NotSent, channels_of
    from hazegrid.pipeline.notify.notices import wording_for

    if not (channels := channels_of(load_settings())):
        raise UserError("set HAZEGRID_NOTIFY_URLS to the addresses, as in council=mailtos://…")
    # An unknown name is not quoted, as it may be a URL.
    if {*(names or ())} - {*(known := [each.name for each in channels])}:
        raise UserError(f"name an address of HAZEGRID_NOTIFY_URLS: {', '.join(known)}")
    store, city = open_region(data, region)
    chosen = [
        each for each in channels if (each.name in names if names else each.covers(city.name))
    ]
    if not chosen:
        raise UserError(f"HAZEGRID_NOTIFY_ROUTES gives {city.name} no address")
    notice_id, failures = f"test-{secrets.token_hex(8)}", []
    text = wording_for(store, city).test_notice(notice_id)
    for channel in chosen:
        try:
            channel.send(notice_id, text, warning=False, fields={"test": True})
            echo(f"{channel.name} accepted the notice {notice_id}.")
            if not channel.covers(city.name):
                echo(f"But HAZEGRID_NOTIFY_ROUTES sends it none of the alerts of {city.name}.")
        except NotSent as error:
            failures.append(f"{channel.name} did not get the notice: {error}")
    if failures:
        raise UserError(*failures)
