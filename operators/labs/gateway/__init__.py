"""The SSH gateway, which joins a contestant's session to a node of the lab that a pool has handed out.

`server` and `sessions` need the extra `labs`, so only the gateway's command imports them.
"""
