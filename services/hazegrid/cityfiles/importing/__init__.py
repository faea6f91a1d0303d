"""`hazegrid import`: merges files into a city folder's tables, in memory that does not grow."""
