"""The calls that an operator makes: `Context` within a run, and `Client` anywhere else.

Both get their reads and writes from `ClientBase`, which works on a `ClusterBackend`. A run's backend reads
from the caches and checks what its controller has declared, while a `Client`'s goes straight to the API
server. `Writer` turns each write into requests, and skips those that would change nothing.
"""
