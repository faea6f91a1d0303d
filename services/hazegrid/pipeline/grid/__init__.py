"""Joins readings and weather by cell and hour, and describes each cell to the learner."""
