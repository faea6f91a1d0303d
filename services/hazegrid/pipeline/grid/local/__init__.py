"""Local evidence: the photos, reported events and traffic that refine the map between stations."""
