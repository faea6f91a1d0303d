"""The learner service corrects the kriged prior with a random forest that learns online.

It follows Algorithm 1 of the MCS-RF paper, on estimating PM2.5 from mobile crowdsensing. A label
is a station's hourly reading, and the forest predicts the prior's residual on the log scale.

1. `Samples`, an hour's labelled rows, come from `grid`. The forest first predicts each row out of
   bag, which feeds `scorecard`, `calibration` and the fuser's `cases`. Then it learns the row,
   and the row is stored in the training buffer.
2. `CellFeatures`, a tile of the map, comes from `grid`. `predictor` gives each cell's quantiles,
   and `predictions` puts them in a message for `fuser`.
3. `TickProcessed` moves the time on. Once a day, `rebuilds` stores the buffer's rows and asks the
   `rebuild` service to train a new forest on them.
4. `Rebuilt` is that service's reply. The new forest learns the labels that arrived meanwhile, and
   then replaces the old one, unless it is damaged or clearly worse.

A backfill or a repair replaces hours in the buffer, and ends with an extra rebuild.
"""
