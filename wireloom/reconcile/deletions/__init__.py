"""The brakes on deletions, as a run meets them.

`limits` has what `--max-deletes` says. Each deletion and clean-up of a run passes its `gate`, which counts it
or holds it. The brake that a fan-out has with no flag is in `fan_out/withdrawals.py`.
"""
