"""How long the data that train the forest are kept."""

# The learner keeps at most this many hours of training rows. For the same time, the crowd service
# lists the hours in which each device's photos were used. The two must agree: erasing a device
# clears the photo columns of exactly those hours, so a row that outlived that list would keep an
# erased photo's effect. Sixty days cover many spells of weather, yet follow the season.
TRAINING_RETENTION_HOURS = 60 * 24
