"""The `grid` service, which turns a region's readings into features for each cell and hour.

A station's reading takes these steps:

1. `service` receives it from `features`, in a `ValidRecords` message.
2. `state` finds its hour, and refuses it if it is too early or too late for the region's `clock`.
3. `records.measurements` logs it, dropping duplicates and applying corrections.
4. `records.readings` averages the station's measurements into an hourly mean.
5. `quality.control` calibrates and screens that mean, with `geostat`, and flags it if it is faulty.
6. `quality.evidence` gathers the hour's usable readings and weather into arrays.
7. `publishing` goes on if that evidence has changed since the hour's last map, or the hour closes.
8. `features` computes the spatial prior and the forest's features, with the parameters that
   `prior_fits` has fitted to the region.
9. `tiles` sends them to `learner` for every cell, with the disputes and the crowd's evidence.
10. `samples` sends `learner` a trusted station's mean as a label, once its hour stops changing.
11. `past.timeline` moves the mean to the archive when its hour is too old for late data. From then
    on, it normally changes only through a backfill, a withdrawal or a repair.

Beside that path, `forecasts` predicts the regional level for hours that have no readings yet,
`status` and `series` report on each station, `muting` takes stations out of use, and
`upgrades` reads the state that earlier releases stored.
"""
