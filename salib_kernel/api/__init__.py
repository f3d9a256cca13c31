"""The public functions, and the pipeline that they all run: see `pipeline`."""
