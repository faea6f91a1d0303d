"""What the map is measured against."""
