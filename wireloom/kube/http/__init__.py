"""HTTP to one API server, with no knowledge of kinds.

`Transport` sends blocking requests over kept `Http1Connection`s, and `Session` opens lists, watches and
websockets on aiohttp. Both leave it to `RetryPolicy` whether a request is sent again.
What replies hold of a process's memory is bounded by `Allowance` for the one, and `ReadBudget` for the other.
"""
