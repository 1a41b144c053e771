"""Streams to Pods."""
