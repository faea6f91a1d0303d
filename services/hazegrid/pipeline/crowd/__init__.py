"""The crowd service turns phones' photos and reports into evidence, weighted by reputation.

A photo arrives from `features` as `PhotoFeatures`:

1. `devices` checks that its device could have been there, and `duplicates` that it is no copy.
2. `history` stores it with others of the same view. A nearby station's reading becomes its label.
3. The photo model, which `trainer` fits to the labelled photos, estimates PM2.5 from it.
4. `grid` is sent the estimate, with extra variance for a device of low reputation.

A fixed camera's frame arrives as a `CameraFrame`. `cameras` passes it to its `camera`, which checks
it against the usual view, and estimates the hour's PM2.5 by a model of that camera alone.

Reports, such as "smoke", arrive as `CrowdReports`:

1. `devices` checks each one, as for a photo.
2. `reports` keeps it, and `grouping` groups it with those near it in place and time.
3. `events` weighs each group by its devices' trust. The event is published, and sent to `grid`.

`grid` sends each closed hour's readings, and the start of each new hour. Then `checks` compares
what the devices sent with the readings, and updates their reputations. A `DeviceRequest` shows,
blocks or erases a device. A device is known by its code, which is a hash of its id. After each
checkpoint, the region's codes go into `storage.contributors`, which tells `ingest` where to ask.
"""
