"""Lays out the advice on new sites as a page with a map."""

import pandas as pd

from hazegrid.domain.region import Region
from hazegrid.tools.analysis.maps import draw_map, draw_points, map_size
from hazegrid.tools.analysis.sites import SiteAdvice
from hazegrid.tools.documents.downloads import data_table, figure
from hazegrid.tools.documents.markup import document, tag
from hazegrid.tools.documents.plots import OURS, legend_above, new_axes


def sites_page(region: Region, advice: SiteAdvice, weighting: str) -> str:
    """`weighting` says where the error counts, as in "over the whole map"."""
    axes = new_axes(*map_size(region))
    draw_map(
        axes, region, advice.error_map, "Expected error ÷ its average", cmap="Greys", alpha=0.6
    )
    draw_points(axes, advice.station_degrees, "Present station")
    draw_points(axes, advice.added_degrees, "New site", s=130, color=OURS, edgecolors="white")
    for rank, (lat, lon) in enumerate(advice.added_degrees, 1):
        axes.text(lon, lat, str(rank), color="white", ha="center", va="center_baseline", size=7)
    legend_above(axes)
    added = pd.DataFrame(advice.added_degrees.round(5), columns=["Latitude", "Longitude"])
    added = added.assign(**{"Cut in error so far, %": 100 * advice.cuts})
    added.insert(0, "Site", advice.added)
    added.insert(0, "Rank", range(1, len(added) + 1))
    present = pd.DataFrame({"Station": advice.present, "Rise in error, %": 100 * advice.rises})
    lead = f"These sites would cut the map's error by about {advice.cuts[-1]:.1%}, {weighting}."
    caution = (
        "The gain is what a variogram of the present stations predicts for the root mean square "
        "error. It cannot foresee a source that no station has seen."
    )
    least = (
        "How much the error would rise without each station alone. Two neighbours can both be "
        "listed first, though one of them is needed. References that calibrate sensors are "
        "not listed."
    )
    sections = {
        "add": (
            "Where to add",
            [
                figure(axes, "sites", "The new sites, on the present map's expected error."),
                data_table(added, "sites", "The new sites, best first."),
            ],
        ),
        "least": ("Stations that add least", [data_table(present, "stations", least)]),
    }
    title = f"New sensors for {region.shown_name}" + " (simulated)" * region.simulated
    return document(title, [tag("p", lead, class_="lead"), tag("p", caution)], sections)
