"""The fuser service weighs all sources in a Bayesian network, and publishes the estimates.

It applies the selective, incremental fusion of `hazegrid.fusion`, which cites the paper. Each
source, such as the forest or the photos, suggests a move of a cell's log concentration.

1. `Cases` from `learner` pair stations' residuals with what each source had suggested there. The
   network learns from them which sources to use, and with what weights.
2. A `Prediction` from `learner` has the suggestions for one tile. `network` weighs and caps them.
   The interval narrows as far as photos were used. `cameras` then adds what fixed cameras see.
3. `mixture` widens the distribution of any cell whose readings have a second explanation.
4. `estimates` turns each distribution into the published value, interval, level and sources.
   It also sends the newest map to `forecast`.

`ForgetCases` removes erased photos or repaired hours from the stored training cases, and
`StartingNetwork` restarts the learning from an expert's network. `report` says which sources the
map uses, for the API.
"""
