"""Each hour's readings are corrected and screened before the map uses them."""
