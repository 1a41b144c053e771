"""Helpers for testing operators."""
