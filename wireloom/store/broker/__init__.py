"""Celery's broker."""
