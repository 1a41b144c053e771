"""What people and Prometheus see of an installation: metrics, health checks, `why` and Flower.

All but the health checks are read from Redis, so any process can show the whole installation. `cluster_rows`,
`blockers` and `explanations` are the queries that the commands and the fleet page share.
"""
