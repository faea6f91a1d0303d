"""The `api` service, which stores finished maps and serves them over HTTP.

`fuser` publishes each revision of an hour's map on the inference topic, as a series of tiles, which
are blocks of grid cells. From there, a tile takes these steps:

1. Assembly. `service` holds a revision's tiles until the last one arrives, and then joins them into
   one map.
2. History. `service` writes the map to the object store, through `storage.history`.
3. Alerts. `alerts` compares the map with the threshold of each watched place. New alerts are
   stored, and then published on the alerts topic.
4. Stream. Independently of steps 1 to 3, every replica follows the inference and alerts topics, and
   `stream` forwards live tiles and alerts to its clients as server-sent events. A client that
   reconnects is first sent the recent maps and alerts that it missed, from the store.
5. Query. A request to `routes`, `images` or `export` waits for its turn in a queue, and then reads
   the stored maps through `maps`. Queries read only the object store, so any replica can answer for
   any region.

`pages` serves the pages and the widget in `web/`, which use the same public routes.
"""
