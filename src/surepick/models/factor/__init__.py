"""Variational Bayesian matrix factorisation whose priors are learned from side features."""

from surepick.models.factor.model import Factor

__all__ = ["Factor"]
