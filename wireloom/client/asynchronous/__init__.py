"""Async reconcilers. They run on their process's one `event_loop`, and hold no thread while they wait.

Each call of `AsyncContext` is that of `Context`, made on one of the `helper_threads`. An
`Activity` knows all that one run has started, so that none of it is still going when the key runs again.
"""
