"""Reading a list of any size in little memory, since a page's `limit` counts objects and may be ignored.

`ListSplitter` cuts a reply into objects as it arrives, and `ListGuard` refuses a list that does not end.
`StreamClient` passes the objects on in batches. A caller that wants them all at once has a `GatheredList`.
"""
