"""The two papers, worked through again on any ratings."""
