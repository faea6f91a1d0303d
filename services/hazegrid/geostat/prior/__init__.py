"""The spatial prior: the first estimate of PM2.5 at any place, which the forest later corrects.

`model` computes it as ordinary kriging plus three additions: correction `terms`, a `land_use`
regression, and local `plumes`. `fit` chooses the parameters by leave-one-out error at the stations.
"""
