"""A release that deletes what it should not, with and without a brake."""
