# promtool test rules monitoring/alerts_test.yml
rule_files: [prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a service is down when its replicas all fail or are gone, but not when one is left
    interval: 1m
    input_series:
      - {series: 'up{job="hazegrid", component="ingest", instance="a"}', values: '0+0x20'}
      - {series: 'up{job="hazegrid", component="ingest", instance="b"}', values: '1+0x20'}
      - {series: 'up{job="hazegrid", component="features"}', values: '1+0x20'}
      - {series: 'up{job="hazegrid", component="crowd"}', values: '1+0x20'}
      - {series: 'up{job="hazegrid", component="grid"}', values: '1+0x9 0+0x10'}
      - {series: 'up{job="hazegrid", component="learner"}', values: '1+0x9 0 0 stale'}
      - {series: 'up{job="hazegrid", component="rebuild"}', values: '1+0x20'}
      - {series: 'up{job="hazegrid", component="fuser"}', values: '1+0x20'}
      - {series: 'up{job="hazegrid", component="forecast"}', values: '1+0x20'}
      - {series: 'up{job="hazegrid", component="api"}', values: '1+0x20'}
      - {series: 'up{job="hazegrid", component="notify"}', values: '1+0x20'}
    alert_rule_test:
      - {alertname: ServiceDown, eval_time: 13m}
      - alertname: ServiceDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, component: grid}
            exp_annotations:
              summary: No replica of the grid service is responding
              runbook: docs/runbook.md#servicedown
          - exp_labels: {severity: critical, component: learner}
            exp_annotations:
              summary: No replica of the learner service is responding
              runbook: docs/runbook.md#servicedown

  - name: one restart is no alarm, but three are
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="hazegrid", component="grid"}', values: '1+0x4 2+0x4 3+0x4 4+0x4'}
      - {series: 'process_start_time_seconds{job="hazegrid", component="api"}', values: '1+0x4 2+0x14'}
    alert_rule_test:
      - {alertname: ServiceRestarting, eval_time: 12m}
      - alertname: ServiceRestarting
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, component: grid}
            exp_annotations:
              summary: A replica of the grid service keeps restarting
              runbook: docs/runbook.md#servicerestarting

  - name: lag is not added up over ingest's replicas, and rebuild may wait
    interval: 1m
    input_series:
      - {series: 'hazegrid_lag_seconds{service="grid", instance="a"}', values: '0+60x20'}
      - {series: 'hazegrid_lag_seconds{service="api", instance="a"}', values: '100+0x20'}
      - {series: 'hazegrid_lag_seconds{service="api", instance="b"}', values: '100+0x20'}
      - {series: 'hazegrid_lag_seconds{service="rebuild", instance="a"}', values: '3600+0x20'}
    alert_rule_test:
      - {alertname: PipelineBehind, eval_time: 6m}
      - alertname: PipelineBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, service: grid}
            exp_annotations:
              summary: The grid service is too far behind on its messages
              runbook: docs/runbook.md#pipelinebehind

  - name: a loss is still shown after the service has moved on
    interval: 1m
    input_series:
      - {series: 'hazegrid_expired_messages{service="crowd"}', values: '0+0x4 7 0+0x30'}
    alert_rule_test:
      - {alertname: MessagesExpired, eval_time: 3m}
      - alertname: MessagesExpired
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, service: crowd}
            exp_annotations:
              summary: Kafka deleted messages before the crowd service read them
              runbook: docs/runbook.md#messagesexpired

  - name: parked messages raise one alert
    interval: 1m
    input_series:
      - {series: 'hazegrid_parked_messages{instance="a"}', values: '0+0x4 2+0x15'}
      - {series: 'hazegrid_parked_messages{instance="b"}', values: '0+0x4 2+0x15'}
    alert_rule_test:
      - {alertname: MessagesParked, eval_time: 7m}
      - alertname: MessagesParked
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A service failed on some messages and set them aside
              runbook: docs/runbook.md#messagesparked

  - name: a rolling upgrade may wait for a while
    interval: 1m
    input_series:
      - {series: 'hazegrid_awaiting_upgrade{service="fuser"}', values: '1+0x20'}
      - {series: 'hazegrid_awaiting_upgrade{service="grid"}', values: '1+0x9 0+0x10'}
    alert_rule_test:
      - {alertname: AwaitingUpgrade, eval_time: 9m}
      - alertname: AwaitingUpgrade
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, service: fuser}
            exp_annotations:
              summary: The fuser service must be upgraded to read data from a newer release
              runbook: docs/runbook.md#awaitingupgrade

  - name: requests turned away are added up over replicas
    interval: 1m
    input_series:
      - {series: 'hazegrid_turned_away_total{reason="behind", instance="a"}', values: '0+5x30'}
      - {series: 'hazegrid_turned_away_total{reason="behind", instance="b"}', values: '0+5x30'}
      - {series: 'hazegrid_turned_away_total{reason="rate", instance="a"}', values: '0+1x30'}
    alert_rule_test:
      - {alertname: RequestsTurnedAway, eval_time: 10m}
      - alertname: RequestsTurnedAway
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, reason: behind}
            exp_annotations:
              summary: The server keeps refusing requests or closing connections (behind)
              runbook: docs/runbook.md#requeststurnedaway

  - name: a broken sender is told from poor photos
    interval: 1m
    input_series:
      - {series: 'hazegrid_refusals_total{code="unknown"}', values: '0+20x40'}
      - {series: 'hazegrid_refusals_total{code="night"}', values: '0+500x40'}
    alert_rule_test:
      - {alertname: RecordsRefused, eval_time: 10m}
      - alertname: RecordsRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, code: unknown}
            exp_annotations:
              summary: Over 100 records an hour are being refused with the code unknown
              runbook: docs/runbook.md#recordsrefused

  - name: a region's clock stops
    interval: 1m
    input_series:
      - {series: 'hazegrid_region_clock_seconds{region="town"}', values: '0+60x5 300+0x30'}
      - {series: 'hazegrid_region_clock_seconds{region="city"}', values: '0+60x35'}
    alert_rule_test:
      - {alertname: RegionClockStopped, eval_time: 20m}
      - alertname: RegionClockStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, region: town}
            exp_annotations:
              summary: The clock of the region town has stopped advancing
              runbook: docs/runbook.md#regionclockstopped

  - name: a few silent stations are usual, and a region may have none yet
    interval: 1m
    input_series:
      - {series: 'hazegrid_stations{region="town"}', values: '10+0x40'}
      - {series: 'hazegrid_silent_stations{region="town"}', values: '6+0x40'}
      - {series: 'hazegrid_stations{region="city"}', values: '30+0x40'}
      - {series: 'hazegrid_silent_stations{region="city"}', values: '6+0x40'}
      - {series: 'hazegrid_stations{region="new"}', values: '0+0x40'}
      - {series: 'hazegrid_silent_stations{region="new"}', values: '0+0x40'}
    alert_rule_test:
      - {alertname: StationsSilent, eval_time: 20m}
      - alertname: StationsSilent
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, region: town}
            exp_annotations:
              summary: Most stations in the region town have stopped reporting
              runbook: docs/runbook.md#stationssilent

  - name: a forest may outlive one rebuild, but not two
    interval: 1m
    input_series:
      - {series: 'hazegrid_model_age_seconds{region="town"}', values: '220000+60x40'}
      - {series: 'hazegrid_model_age_seconds{region="city"}', values: '170000+60x40'}
    alert_rule_test:
      - {alertname: ModelStale, eval_time: 20m}
      - alertname: ModelStale
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, region: town}
            exp_annotations:
              summary: The forest of the region town has not been rebuilt for over 60 hours
              runbook: docs/runbook.md#modelstale

  - name: the forest is compared with interpolation in its own region
    interval: 1m
    input_series:
      - {series: 'hazegrid_held_out_error{region="town", method="forest"}', values: '5+0x400'}
      - {series: 'hazegrid_held_out_error{region="town", method="interpolation"}', values: '4+0x400'}
      - {series: 'hazegrid_held_out_error{region="city", method="forest"}', values: '21+0x400'}
      - {series: 'hazegrid_held_out_error{region="city", method="interpolation"}', values: '20+0x400'}
    alert_rule_test:
      - {alertname: ForestWorseThanInterpolation, eval_time: 300m}
      - alertname: ForestWorseThanInterpolation
        eval_time: 370m
        exp_alerts:
          - exp_labels: {severity: warning, region: town}
            exp_annotations:
              summary: The forest's error in the region town is over 10% higher than interpolation's
              runbook: docs/runbook.md#forestworsethaninterpolation

  - name: intervals hold too few readings
    interval: 1m
    input_series:
      - {series: 'hazegrid_held_out_inside{region="town"}', values: '0.7+0x400'}
      - {series: 'hazegrid_held_out_inside{region="city"}', values: '0.88+0x400'}
    alert_rule_test:
      - {alertname: IntervalsTooNarrow, eval_time: 300m}
      - alertname: IntervalsTooNarrow
        eval_time: 370m
        exp_alerts:
          - exp_labels: {severity: warning, region: town}
            exp_annotations:
              summary: Under 80% of held-out readings in the region town are inside the 90% intervals
              runbook: docs/runbook.md#intervalstoonarrow

  - name: a folder that stays broken, but not one that is mended
    interval: 1m
    input_series:
      - {series: 'hazegrid_city_failing{folder="town"}', values: '1+0x20'}
      - {series: 'hazegrid_city_failing{folder="city"}', values: '1+0x4 0+0x15'}
    alert_rule_test:
      - {alertname: CityNotLoaded, eval_time: 8m}
      - alertname: CityNotLoaded
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, folder: town}
            exp_annotations:
              summary: The city folder town cannot be loaded
              runbook: docs/runbook.md#citynotloaded

  - name: a feed fails when no replica succeeds, and Overpass may take days
    interval: 1m
    input_series:
      - {series: 'hazegrid_feed_success_seconds{region="town", feed="openaq"}', values: '0+0x130'}
      - {series: 'hazegrid_feed_success_seconds{region="town", feed="overpass"}', values: '0+0x130'}
      - {series: 'hazegrid_feed_success_seconds{region="city", feed="openaq", instance="a"}', values: '0+0x130'}
      - {series: 'hazegrid_feed_success_seconds{region="city", feed="openaq", instance="b"}', values: '0+60x130'}
    alert_rule_test:
      - {alertname: FeedFailing, eval_time: 115m}
      - alertname: FeedFailing
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, region: town, feed: openaq}
            exp_annotations:
              summary: Polls of the openaq feed for the region town keep failing
              runbook: docs/runbook.md#feedfailing

  - name: a station is left out for hours, but not for a spike
    interval: 1m
    input_series:
      - {series: 'hazegrid_flagged_stations{region="town"}', values: '1+0x400'}
      - {series: 'hazegrid_flagged_stations{region="city"}', values: '0+0x299 2+0x100'}
    alert_rule_test:
      - {alertname: StationsFlagged, eval_time: 300m}
      - alertname: StationsFlagged
        eval_time: 370m
        exp_alerts:
          - exp_labels: {severity: warning, region: town}
            exp_annotations:
              summary: Faulty stations have been left out of the map of town for six hours
              runbook: docs/runbook.md#stationsflagged

  - name: a clock is wrong when it is far ahead or far behind, but not when it drifts
    interval: 1m
    input_series:
      - {series: 'hazegrid_clock_offset_seconds{instance="a"}', values: '0+0x4 31536000+0x10'}
      - {series: 'hazegrid_clock_offset_seconds{instance="b"}', values: '0+0x4 -301+0x10'}
      - {series: 'hazegrid_clock_offset_seconds{instance="c"}', values: '299+0x15'}
    alert_rule_test:
      - {alertname: ClockWrong, eval_time: 6m}
      - alertname: ClockWrong
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: The clock of a differs from the store's clock by over five minutes
              runbook: docs/runbook.md#clockwrong
          - exp_labels: {severity: critical, instance: b}
            exp_annotations:
              summary: The clock of b differs from the store's clock by over five minutes
              runbook: docs/runbook.md#clockwrong

  - name: a damaged region is named with its service, until it is restored
    interval: 1m
    input_series:
      - {series: 'hazegrid_region_damaged{region="town", service="grid"}', values: '1+0x9 0+0x5'}
      - {series: 'hazegrid_region_damaged{region="city", service="grid"}', values: '0+0x15'}
    alert_rule_test:
      - alertname: RegionDamaged
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, region: town, service: grid}
            exp_annotations:
              summary: The grid service cannot read a stored file of the region town
              runbook: docs/runbook.md#regiondamaged
      - {alertname: RegionDamaged, eval_time: 11m}

  - name: a feed is silent when every replica sees it lag a day, but not eight hours
    interval: 1m
    input_series:
      - {series: 'hazegrid_feed_newest_seconds{region="town", feed="openaq"}', values: '-28800+60x70'}
      - {series: 'hazegrid_feed_newest_seconds{region="town", feed="openaq", instance="b"}', values: '-86400+0x70'}
      - {series: 'hazegrid_feed_newest_seconds{region="city", feed="openaq"}', values: '-86400+60x70'}
    alert_rule_test:
      - {alertname: FeedSilent, eval_time: 55m}
      - alertname: FeedSilent
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, region: city, feed: openaq}
            exp_annotations:
              summary: The openaq feed has no reading from the last 12 hours for the region city
              runbook: docs/runbook.md#feedsilent

  - name: a camera's fault and a missing network are told only if they last
    interval: 1m
    input_series:
      - {series: 'hazegrid_camera_faulty{region="town", camera="roof"}', values: '1+0x190'}
      - {series: 'hazegrid_camera_faulty{region="town", camera="mast"}', values: '1+0x60 0+0x129'}
      - {series: 'hazegrid_photo_network_missing', values: '1+0x190'}
    alert_rule_test:
      - {alertname: PhotoNetworkMissing, eval_time: 70m}
      - alertname: PhotoNetworkMissing
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Photos are being examined without the pretrained network
              runbook: docs/runbook.md#photonetworkmissing
      - {alertname: CameraFaulty, eval_time: 125m}
      - alertname: CameraFaulty
        eval_time: 185m
        exp_alerts:
          - exp_labels: {severity: warning, region: town, camera: roof}
            exp_annotations:
              summary: The camera roof of the region town needs attention
              runbook: docs/runbook.md#camerafaulty

  - name: a live region needs a new forecast each hour, but a replay does not
    interval: 1m
    input_series:
      - {series: 'hazegrid_region_clock_seconds{region="town"}', values: '0+60x140'}
      - {series: 'hazegrid_forecast_origin_seconds{region="town"}', values: '-3600+0x140'}
      - {series: 'hazegrid_region_clock_seconds{region="city"}', values: '0+60x140'}
      - {series: 'hazegrid_forecast_origin_seconds{region="city"}', values: '-3600+0x59 0+0x59 3600+0x20'}
      - {series: 'hazegrid_region_clock_seconds{region="replay"}', values: '-900000+0x140'}
      - {series: 'hazegrid_forecast_origin_seconds{region="replay"}', values: '-903600+0x140'}
    alert_rule_test:
      - {alertname: ForecastOverdue, eval_time: 130m}
      - alertname: ForecastOverdue
        eval_time: 140m
        exp_alerts:
          - exp_labels: {severity: warning, region: town}
            exp_annotations:
              summary: The region town is getting no new forecasts
              runbook: docs/runbook.md#forecastoverdue

  - name: a first forecast is due once a region has a working station
    interval: 1m
    input_series:
      - {series: 'hazegrid_region_clock_seconds{region="town"}', values: '0+60x140'}
      - {series: 'hazegrid_stations{region="town"}', values: '3+0x140'}
      - {series: 'hazegrid_silent_stations{region="town"}', values: '1+0x140'}
      - {series: 'hazegrid_flagged_stations{region="town"}', values: '1+0x140'}
      - {series: 'hazegrid_region_clock_seconds{region="city"}', values: '0+60x140'}
      - {series: 'hazegrid_stations{region="city"}', values: '3+0x140'}
      - {series: 'hazegrid_silent_stations{region="city"}', values: '0+0x140'}
      - {series: 'hazegrid_flagged_stations{region="city"}', values: '0+0x140'}
      - {series: 'hazegrid_forecast_origin_seconds{region="city"}', values: '_x61 0+0x78'}
      - {series: 'hazegrid_region_clock_seconds{region="unmapped"}', values: '0+60x140'}
      - {series: 'hazegrid_stations{region="unmapped"}', values: '3+0x140'}
      - {series: 'hazegrid_silent_stations{region="unmapped"}', values: '2+0x140'}
      - {series: 'hazegrid_flagged_stations{region="unmapped"}', values: '1+0x140'}
    alert_rule_test:
      - {alertname: ForecastOverdue, eval_time: 70m}
      - alertname: ForecastOverdue
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, region: town}
            exp_annotations:
              summary: The region town is getting no new forecasts
              runbook: docs/runbook.md#forecastoverdue

  - name: a notice may be retried for some minutes, but must not be given up
    interval: 1m
    input_series:
      - {series: 'hazegrid_notice_wait_seconds{address="council"}', values: '0+60x20'}
      - {series: 'hazegrid_notice_wait_seconds{address="crew"}', values: '0+60x7 0+0x12'}
      - {series: 'hazegrid_notices_total{address="council", outcome="failed"}', values: '0+1x20'}
      - {series: 'hazegrid_notices_total{address="council", outcome="given-up"}', values: '0+0x14 1+0x5'}
    alert_rule_test:
      - {alertname: NoticesWaiting, eval_time: 9m}
      - alertname: NoticesWaiting
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, address: council}
            exp_annotations:
              summary: The address council is not accepting its notices
              runbook: docs/runbook.md#noticeswaiting
      - {alertname: NoticesLost, eval_time: 12m}
      - alertname: NoticesLost
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Some notices were given up, and never reached an address
              runbook: docs/runbook.md#noticeslost

  - name: a push service fails when most attempts do, but not when some do
    interval: 1m
    input_series:
      - {series: 'hazegrid_pushes_total{host="a", outcome="failed"}', values: '0+10x40'}
      - {series: 'hazegrid_pushes_total{host="a", outcome="sent"}', values: '0+0x40'}
      - {series: 'hazegrid_pushes_total{host="b", outcome="failed"}', values: '0+10x40'}
      - {series: 'hazegrid_pushes_total{host="b", outcome="sent"}', values: '0+100x40'}
    alert_rule_test:
      - {alertname: PushesFailing, eval_time: 10m}
      - alertname: PushesFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, host: a}
            exp_annotations:
              summary: Most pushes to a are failing
              runbook: docs/runbook.md#pushesfailing
