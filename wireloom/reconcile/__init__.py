"""The run of one key.

A worker has one `Runtime`, a `Batch` for each ticket that it claims, and a `Run` for each key in it.
`reconciler` decides whether the reconciler or the finalizer is due, calls it with a `Context` over a
`CachedBackend`, and turns its end into an outcome for the work queue.
"""
