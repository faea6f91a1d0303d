"""Weighs every source in a Bayesian network that follows change, and publishes the estimates."""
