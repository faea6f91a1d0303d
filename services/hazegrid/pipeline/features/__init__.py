"""The features service validates everything on the ingest topic. It has no checkpoint.

For a batch of records (`service`):

1. Parse the batch and find its region. A batch that fails here is rejected whole.
2. Validate each record. An invalid one is rejected, with a reason, on a public topic.
3. Send people's reports to `crowd`, and all other records to `grid`.

For a photo (`photos`):

1. Check that its device is neither erased nor blocked.
2. Measure its haze features, among them the five of the MCS-RF paper, with `hazegrid.photo`.
   The pretrained `network`, if there is one, adds learned features and recognises the scene.
3. Find its region and time, blur its position, and check that it shows the open air by day.
4. Store the result, delete the file, and send the features to `crowd`.

A fixed camera's frame is only reduced to a coarse grid of tiles, which `crowd` measures.
"""
