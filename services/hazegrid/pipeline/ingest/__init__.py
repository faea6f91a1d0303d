"""The `ingest` service: where all data enters Hazegrid, and where its time comes from.

A reading enters in one of three ways. Each puts it in a JSON batch, and ends in
`client.PipelineClient.send`, which publishes the batch to the ingest topic:

- An operator posts it to `/v1/batches` (`http/batches.py`). Phones send their photos and reports
  through `http/phones.py`.
- A feed fetches it from a public service, such as OpenAQ (`feeds/`).
- It is a row in a city folder, which `replay.py` plays hour by hour.

`ingest` checks the sender, the batch's own fields and whether there is capacity, but not the
records. The next service, `features`, validates each record and passes it on towards `grid`. A
receipt comes back on the progress topic, and `replies.py` hands it to the thread that waits for it.

The other services have no clock. `live/` loads each city, and then sends it a tick every half
minute. Ticks and operators' requests go straight to the services' private topics, because outside
producers may write to the ingest topic and must not be able to send them. `eraser.py` carries out
contributors' erasures, and `repairs.py` paces the recomputing of past hours.

To add a feed:

1. Subclass `feeds.feed.Feed` in a new module in `feeds/`. Set its `name`, `policy`, `period` and
   `backfill_seconds`, and write `fetch`. `feeds/open_meteo.py` is the shortest example. A feed of
   stations passes its sites through `Feed.admit`.
2. Add its URL, and its API key if it needs one, to `hazegrid.runtime.settings.Settings`, and
   pass those variables on in `docker-compose.yml` and `k8s/base/ingest/deployment.yaml`.
3. In `live/feeds.py`, add its switch to `FeedSwitches`, and its class to `_endpoints`.
4. Add the credit that its licence asks for to `hazegrid.pipeline.api.credits`.
5. If it is polled less than hourly, allow for that in the alerts in `monitoring/prometheus/`.
6. Give it a stand-in server and tests in `tests/feeds/`, and describe it in the docs.
"""
