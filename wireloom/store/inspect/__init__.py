"""Reading the work queue for `wireloom why`, `status` and the metrics. Nothing here changes Redis."""
