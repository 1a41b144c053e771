"""What patches and server-side apply do to an object, worked out without a server.

`edits` and `json_patch` carry a patch out, `patches` compares a write with its result, and `managed_fields`
reads and rewrites which manager owns each field.
"""
