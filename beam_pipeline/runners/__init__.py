"""Where the pipeline runs: one module for each place, behind `base.Runner`."""
