"""How good a city's map is, at stations that it was never shown."""
