"""The rebuild service trains new forests, so that `learner` need not pause. It keeps no state.

1. A `RebuildRequest` from `learner` names a stored file of training rows.
2. A forest is trained on those rows. If the request asks for annealing, unlabelled rows are tried
   too, as in Algorithm 2 of the MCS-RF paper.
3. The forest's snapshot is stored, and `Rebuilt` tells `learner` that it is ready or why it is not.
"""
