"""`make chaos`: constant edits and seeded faults on servers of its own, and a checker that trusts neither."""
