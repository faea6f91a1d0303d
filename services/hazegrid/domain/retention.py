"""How long the data that train the forest are kept."""

# The learner keeps at most this many hours of training rows. For the same time, the crowd service
# lists the hours in which each device's photos were used. Erasing a device clears the photo columns
# of those hours. After a gap in the readings, rows can be older than that list, so the learner also
# clears their photo columns at this age. Sixty days cover many spells of weather, yet follow the
# season.
TRAINING_RETENTION_HOURS = 60 * 24
