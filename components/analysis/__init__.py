"""What can be said of predictions and datasets, beyond one score."""
