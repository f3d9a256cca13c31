"""The next batch of runs, by integrated variance reduction."""
