"""Models. They see integer indices and arrays only."""
