"""One file-system layer, for input, runs and exports."""
