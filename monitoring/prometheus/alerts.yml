# Every ingest replica reports the same lag, expired and parked gauges, and a region's gauges move
# with its owner. So the rules take `max`, never `sum`, of those.
groups:
  - name: hazegrid-pipeline
    rules:
      - alert: ServiceDown
        # A service with no replica left drops out of DNS, and so has no `up` at all.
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
            or absent(up{job="hazegrid", component="api"})
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.component }} answers
          runbook: docs/runbook.md#servicedown

      - alert: ServiceRestarting
        expr: max by (component) (changes(process_start_time_seconds{job="hazegrid"}[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: A replica of {{ $labels.component }} keeps restarting
          runbook: docs/runbook.md#servicerestarting

      - alert: PipelineBehind
        # Rebuilds queue up by design, and nothing waits for them.
        expr: |
          max by (service) (hazegrid_lag_seconds{service!="rebuild"}) > 120
          or max by (service) (hazegrid_lag_seconds{service="rebuild"}) > 6 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Messages are waiting too long for {{ $labels.service }}
          runbook: docs/runbook.md#pipelinebehind

      - alert: MessagesExpired
        # The gauge falls back to 0 as soon as the service commits again.
        expr: max by (service) (max_over_time(hazegrid_expired_messages[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted messages that {{ $labels.service }} had not read
          runbook: docs/runbook.md#messagesexpired

      - alert: MessagesParked
        expr: max(hazegrid_parked_messages) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Messages that a service failed on are parked
          runbook: docs/runbook.md#messagesparked

      - alert: AwaitingUpgrade
        expr: max by (service) (hazegrid_awaiting_upgrade) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A message from a newer release is waiting for {{ $labels.service }}
          runbook: docs/runbook.md#awaitingupgrade

      - alert: ClockWrong
        # At 15 minutes a replica stops ticking. Each has its own clock, so each is named.
        expr: abs(hazegrid_clock_offset_seconds) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The clock of {{ $labels.instance }} is over five minutes from the store's
          runbook: docs/runbook.md#clockwrong

      - alert: RequestsTurnedAway
        expr: sum by (reason) (rate(hazegrid_turned_away_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests keep getting 429 or 503 ({{ $labels.reason }})
          runbook: docs/runbook.md#requeststurnedaway

      - alert: RecordsRefused
        # The codes that point to a broken sender. Refusing poor photos is routine.
        expr: |
          sum by (code) (
            increase(hazegrid_refusals_total{code=~"malformed|invalid|unknown|too-late|ahead"}[1h])
          ) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 100 records an hour are refused as {{ $labels.code }}
          runbook: docs/runbook.md#recordsrefused

  - name: hazegrid-map
    rules:
      - alert: RegionClockStopped
        expr: time() - max by (region) (hazegrid_region_clock_seconds) > 600
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Time has stopped in {{ $labels.region }}
          runbook: docs/runbook.md#regionclockstopped

      - alert: RegionDamaged
        expr: max by (region, service) (hazegrid_region_damaged) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The stored state of {{ $labels.region }} cannot be read by {{ $labels.service }}
          runbook: docs/runbook.md#regiondamaged

      - alert: CityNotLoaded
        expr: max by (folder) (hazegrid_city_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The city folder {{ $labels.folder }} cannot be loaded
          runbook: docs/runbook.md#citynotloaded

      - alert: FeedFailing
        # Overpass is often busy and seldom needed. The others are polled at least once an hour.
        expr: |
          time() - max by (region, feed) (hazegrid_feed_success_seconds{feed!="overpass"}) > 90 * 60
          or time() - max by (region, feed) (hazegrid_feed_success_seconds) > 72 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Polls of {{ $labels.feed }} for {{ $labels.region }} keep failing
          runbook: docs/runbook.md#feedfailing

      - alert: FeedSilent
        # Its polls may well succeed. No city counts evidence this old as current.
        expr: time() - max by (region, feed) (hazegrid_feed_newest_seconds) > 13 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The feed {{ $labels.feed }} has given {{ $labels.region }} nothing of the last 12 hours
          runbook: docs/runbook.md#feedsilent

      - alert: StationsFlagged
        # A spike passes by itself; a fault that lasts needs someone to look.
        expr: max by (region) (hazegrid_flagged_stations) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Screening keeps leaving out stations in {{ $labels.region }}
          runbook: docs/runbook.md#stationsflagged

      - alert: StationsSilent
        expr: max by (region) (hazegrid_silent_stations / hazegrid_stations) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Most stations in {{ $labels.region }} are silent
          runbook: docs/runbook.md#stationssilent

      - alert: ModelStale
        # One refused rebuild is routine; a forest this old has outlived two.
        expr: max by (region) (hazegrid_model_age_seconds) > 60 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The forest of {{ $labels.region }} is over 60 hours old
          runbook: docs/runbook.md#modelstale

      - alert: ForestWorseThanInterpolation
        expr: |
          max by (region) (hazegrid_held_out_error{method="forest"})
          > 1.1 * max by (region) (hazegrid_held_out_error{method="interpolation"})
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The forest of {{ $labels.region }} errs over 10% more than interpolation
          runbook: docs/runbook.md#forestworsethaninterpolation

      - alert: IntervalsTooNarrow
        expr: max by (region) (hazegrid_held_out_inside) < 0.8
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The 90% intervals of {{ $labels.region }} hold under 80% of readings
          runbook: docs/runbook.md#intervalstoonarrow
