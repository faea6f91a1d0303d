"""Reads the air from a fixed camera, by how far haze fades its skyline.

1. `tiling` reduces a frame to a coarse grid of tiles. Only this step needs OpenCV.
2. `view` learns from a camera's first frames where its banners, sky and skyline are. It then
   measures the haze in each frame, and notices a frame that does not show that view properly.
3. `model` learns how those measures follow the concentration, and validates itself.
"""
