"""One module for each format. `registry.Format` says what each must have."""
