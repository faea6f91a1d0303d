from hazegrid.geostat.prior.terms import TERMS

__all__ = ["TERMS"]
