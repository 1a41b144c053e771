"""What people and Prometheus see of an installation: metrics, health checks, `why` and Flower.

All but the health checks are read from Redis, so any process can show the whole installation. The `*_rows`
modules, `cached_objects`, `blockers`, `key_search` and `explanations` are the queries behind the commands
and `flower/`. Those that share a `Situation` read each part of Redis once.
"""
