# The rules use `max` and not `sum`, because several replicas can report the same gauge. Every ingest
# replica reports lag, and a region's gauges move to another worker after a rebalance.
groups:
  - name: hazegrid-pipeline
    rules:
      - alert: ServiceDown
        # A service with no replicas disappears from DNS, so it has no `up` series at all.
        expr: |
          max by (component) (up{job="hazegrid"}) == 0
          or max by (component) (
            absent(up{job="hazegrid", component="ingest"})
            or absent(up{job="hazegrid", component="features"})
            or absent(up{job="hazegrid", component="crowd"})
            or absent(up{job="hazegrid", component="grid"})
            or absent(up{job="hazegrid", component="learner"})
            or absent(up{job="hazegrid", component="rebuild"})
            or absent(up{job="hazegrid", component="fuser"})
            or absent(up{job="hazegrid", component="forecast"})
            or absent(up{job="hazegrid", component="api"})
            or absent(up{job="hazegrid", component="notify"})
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the {{ $labels.component }} service is responding
          runbook: docs/runbook.md#servicedown

      - alert: ServiceRestarting
        expr: max by (component) (changes(process_start_time_seconds{job="hazegrid"}[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: A replica of the {{ $labels.component }} service keeps restarting
          runbook: docs/runbook.md#servicerestarting

      - alert: PipelineBehind
        # Requests to rebuild a forest are expected to queue, and do not delay the map.
        expr: |
          max by (service) (hazegrid_lag_seconds{service!="rebuild"}) > 120
          or max by (service) (hazegrid_lag_seconds{service="rebuild"}) > 6 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.service }} service is too far behind on its messages
          runbook: docs/runbook.md#pipelinebehind

      - alert: MessagesExpired
        # The gauge falls back to 0 as soon as the service commits again.
        expr: max by (service) (max_over_time(hazegrid_expired_messages[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted messages before the {{ $labels.service }} service read them
          runbook: docs/runbook.md#messagesexpired

      - alert: MessagesParked
        expr: max(hazegrid_parked_messages) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A service failed on some messages and set them aside
          runbook: docs/runbook.md#messagesparked

      - alert: AwaitingUpgrade
        expr: max by (service) (hazegrid_awaiting_upgrade) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} service must be upgraded to read data from a newer release
          runbook: docs/runbook.md#awaitingupgrade

      - alert: ClockWrong
        # A replica stops working when its clock is 15 minutes off, so this fires earlier.
        expr: abs(hazegrid_clock_offset_seconds) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The clock of {{ $labels.instance }} differs from the store's clock by over five minutes
          runbook: docs/runbook.md#clockwrong

      - alert: RequestsTurnedAway
        expr: sum by (reason) (rate(hazegrid_turned_away_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The server keeps refusing requests or closing connections ({{ $labels.reason }})
          runbook: docs/runbook.md#requeststurnedaway

      - alert: RecordsRefused
        # These codes indicate a broken sender. Other refusals, such as of poor photos, are routine.
        expr: |
          sum by (code) (
            increase(hazegrid_refusals_total{code=~"malformed|invalid|unknown|too-late|ahead"}[1h])
          ) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 100 records an hour are being refused with the code {{ $labels.code }}
          runbook: docs/runbook.md#recordsrefused

  - name: hazegrid-map
    rules:
      - alert: RegionClockStopped
        expr: time() - max by (region) (hazegrid_region_clock_seconds) > 600
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The clock of the region {{ $labels.region }} has stopped advancing
          runbook: docs/runbook.md#regionclockstopped

      - alert: RegionDamaged
        expr: max by (region, service) (hazegrid_region_damaged) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.service }} service cannot read a stored file of the region {{ $labels.region }}
          runbook: docs/runbook.md#regiondamaged

      - alert: CityNotLoaded
        expr: max by (folder) (hazegrid_city_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The city folder {{ $labels.folder }} cannot be loaded
          runbook: docs/runbook.md#citynotloaded

      - alert: FeedFailing
        # Overpass gets 72 hours, because it is often busy and its data changes slowly.
        expr: |
          time() - max by (region, feed) (hazegrid_feed_success_seconds{feed!="overpass"}) > 90 * 60
          or time() - max by (region, feed) (hazegrid_feed_success_seconds) > 72 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Polls of the {{ $labels.feed }} feed for the region {{ $labels.region }} keep failing
          runbook: docs/runbook.md#feedfailing

      - alert: FeedSilent
        # A feed can answer polls and still have no new data. Readings this old are always stale.
        expr: time() - max by (region, feed) (hazegrid_feed_newest_seconds) > 13 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.feed }} feed has no reading from the last 12 hours for the region {{ $labels.region }}
          runbook: docs/runbook.md#feedsilent

      - alert: CameraFaulty
        expr: max by (region, camera) (hazegrid_camera_faulty) > 0
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: The camera {{ $labels.camera }} of the region {{ $labels.region }} needs attention
          runbook: docs/runbook.md#camerafaulty

      - alert: PhotoNetworkMissing
        expr: max(hazegrid_photo_network_missing) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Photos are being examined without the pretrained network
          runbook: docs/runbook.md#photonetworkmissing

      - alert: StationsFlagged
        # The delay ignores short spikes, so that only lasting faults raise the alert.
        expr: max by (region) (hazegrid_flagged_stations) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Faulty stations have been left out of the map of {{ $labels.region }} for six hours
          runbook: docs/runbook.md#stationsflagged

      - alert: StationsSilent
        expr: max by (region) (hazegrid_silent_stations / hazegrid_stations) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Most stations in the region {{ $labels.region }} have stopped reporting
          runbook: docs/runbook.md#stationssilent

      - alert: ModelStale
        # Rebuilds are daily. One rejected rebuild is routine, but this age means two in a row.
        expr: max by (region) (hazegrid_model_age_seconds) > 60 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The forest of the region {{ $labels.region }} has not been rebuilt for over 60 hours
          runbook: docs/runbook.md#modelstale

      - alert: ForestWorseThanInterpolation
        expr: |
          max by (region) (hazegrid_held_out_error{method="forest"})
          > 1.1 * max by (region) (hazegrid_held_out_error{method="interpolation"})
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The forest's error in the region {{ $labels.region }} is over 10% higher than interpolation's
          runbook: docs/runbook.md#forestworsethaninterpolation

      - alert: IntervalsTooNarrow
        expr: max by (region) (hazegrid_held_out_inside) < 0.8
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Under 80% of held-out readings in the region {{ $labels.region }} are inside the 90% intervals
          runbook: docs/runbook.md#intervalstoonarrow

  - name: hazegrid-notify
    rules:
      - alert: NoticesWaiting
        expr: max by (address) (hazegrid_notice_wait_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The address {{ $labels.address }} is not accepting its notices
          runbook: docs/runbook.md#noticeswaiting

      - alert: NoticesLost
        expr: sum(increase(hazegrid_notices_total{outcome="given-up"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some notices were given up, and never reached an address
          runbook: docs/runbook.md#noticeslost

      - alert: PushesFailing
        # A few subscriptions always fail, as when a phone has been reset.
        expr: |
          sum by (host) (increase(hazegrid_pushes_total{outcome="failed"}[30m]))
          > 20 + sum by (host) (increase(hazegrid_pushes_total{outcome="sent"}[30m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most pushes to {{ $labels.host }} are failing
          runbook: docs/runbook.md#pushesfailing

  - name: hazegrid-forecast
    rules:
      - alert: ForecastOverdue
        # An origin is normally one to two hours old. A region that has never had a forecast needs one
        # once it has a working station. The last line leaves out replays, and regions whose clock has
        # stopped.
        expr: |
          (
            time() - max by (region) (hazegrid_forecast_origin_seconds) > 2 * 3600
            or (
              max by (region) (hazegrid_stations - hazegrid_silent_stations - hazegrid_flagged_stations) > 0
              unless max by (region) (hazegrid_forecast_origin_seconds)
            )
          )
          and time() - max by (region) (hazegrid_region_clock_seconds) < 600
        for: 75m
        labels: {severity: warning}
        annotations:
          summary: The region {{ $labels.region }} is getting no new forecasts
          runbook: docs/runbook.md#forecastoverdue

      # One episode decides the scores of a few days, so these two wait for a week's track record.
      - alert: ForecastIntervalsTooNarrow
        expr: |
          max by (region, leads) (hazegrid_forecast_inside) < 0.8
          and max by (region, leads) (present_over_time(hazegrid_forecast_inside[1d] offset 7d))
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Under 80% of readings in the region {{ $labels.region }} are inside the 90% intervals forecast {{ $labels.leads }} hours ahead
          runbook: docs/runbook.md#forecastintervalstoonarrow

      - alert: ForecastWorseThanPersistence
        expr: |
          max by (region, leads) (hazegrid_forecast_error{method="forecast"})
          > 1.1 * max by (region, leads) (hazegrid_forecast_error{method="persistence"})
          and max by (region, leads) (present_over_time(hazegrid_forecast_error[1d] offset 7d))
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The error of forecasts {{ $labels.leads }} hours ahead in the region {{ $labels.region }} is over 10% higher than persistence's
          runbook: docs/runbook.md#forecastworsethanpersistence
