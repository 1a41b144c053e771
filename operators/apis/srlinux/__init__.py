"""The Srlinux kind, and the facts about Nokia SR Linux that hold whoever runs it."""
