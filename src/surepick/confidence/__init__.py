"""Distributions, intervals and risk control. Plain arrays in; no particular model."""
