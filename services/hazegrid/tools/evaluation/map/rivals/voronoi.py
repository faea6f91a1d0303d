"""Finds Voronoi neighbours, for the neighbour averaging that the US EPA's AirFuse uses."""

import numpy as np
from scipy.spatial import Delaunay

from hazegrid.domain.arrays import Array

# Distant corners put every site inside the triangulation, even if the sources are few or in line.
CORNERS = 100 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])


def voronoi_neighbours(km: Array, sources: Array) -> Array:
    """Returns a mask, as [site, source site], of the sources that are a site's Voronoi neighbours.

    `sources` masks the sites that have a reading. One triangulation serves all sites, because a new
    point's neighbours are the corners of the triangles whose circumcircles hold it (as in the
    Bowyer-Watson algorithm).
    """
    neighbours = np.zeros((len(km), len(km)), bool)
    if not sources.any():
        return neighbours
    km = (km - km.mean(axis=0)) / (np.ptp(km, axis=0).max() + 1)
    places, place = np.unique(km[sources], axis=0, return_inverse=True)
    mesh = Delaunay(np.vstack([places, CORNERS]))
    corners = np.zeros((mesh.nsimplex, mesh.npoints), np.float32)
    np.put_along_axis(corners, mesh.simplices, 1, axis=1)
    touched = mesh.plane_distance(km) > 0
    # A site at a source's place is on the circles of that place's own triangles.
    site, at = np.nonzero((km[:, None] == places).all(axis=2))
    touched[site] = corners.T[at] > 0
    neighbours[:, sources] = (touched @ corners)[:, place] > 0
    np.fill_diagonal(neighbours, False)
    return neighbours
