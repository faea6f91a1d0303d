"""Geostatistics for networks of imperfect sensors: arrays in, arrays out.

Each hour, `calibration` corrects the low-cost sensors, and `screening` weighs each reading as air
or as a fault. Both keep a record for each station, and look only at its nearest neighbours.
`kriging` interpolates the readings, `plumes` adds what is too local for it, and `doubt` spreads
what cannot be told.
"""
