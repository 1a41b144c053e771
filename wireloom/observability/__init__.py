"""What people and Prometheus see of an installation: metrics, health checks, `why` and Flower.

All but the health checks are read from Redis, so any process can show the whole installation. The `*_rows`
modules, `cached_objects`, `blockers` and `explanations` are the queries behind commands and the fleet page.
"""
