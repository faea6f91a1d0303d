"""The `forecast` service, which issues the next 48 hours for every cell as each hour closes.

`grid` forecasts the regional level, because it needs that for its own maps when readings are late.
This service does the rest, with the library `hazegrid.forecasting`:

1. `MapLevels` bring the newest map, and a sample of earlier ones that shows each cell's lasting
   departure from the regional level. `departures` keeps them.
2. `ForecastDue` brings the regional forecast. `service` adds the cells' departures, and stores the
   result for `api` to serve.
3. `publishing` puts it on the public forecast topic.
4. `alerts` compares each watched place's chance of passing its threshold with the operator's limit.
5. `HeldOutReadings` bring the readings that followed. `verification` makes the same forecasts for
   their stations, and uses the errors to calibrate the intervals and to keep the track record.

It also raises the alerts on failing stations, in `station_alerts`, from the `StationTroubles` that
`grid` sends each hour. Those cannot wait for a map, and `api` reads nothing else.
"""
