"""Quality control (QC): each hour's means are calibrated and screened before the map uses them."""
