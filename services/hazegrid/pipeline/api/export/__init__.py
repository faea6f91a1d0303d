"""History as a file for an analyst: hours, days or a period, by cell or by district."""
