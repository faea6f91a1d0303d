"""Estimates PM2.5 from photos of the outdoors. Arrays go in and out; nothing reads a clock.

1. `examination` decodes a file, measures its haze features, and checks that it shows the open air.
   A pretrained `network` adds learned features, and recognises other subjects.
2. `table` holds the examined photos, and `anomalies` compares each with those of other days.
3. `regression` and `model` turn that difference into a concentration with a known error.
4. `honesty` judges from a device's estimates whether the device lies.
5. `shift` says how far photos move the map, in the two columns that the forest is given.

Fixed cameras have their own steps, in `camera`.

Only the first step needs OpenCV and Pillow. This file imports nothing, so the others load neither.
"""
