"""From one of the `reviews` to its verdict.

The `reviewer` picks the handlers, and runs each of their `calls` on one of the `lanes`, with a deadline. A
handler's `reads` come from the caches, or else from the clusters. `mutations` has their changes.
"""
