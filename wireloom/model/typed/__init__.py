"""Typed objects: pydantic models that stand for Kubernetes objects and their parts.

A `Resource` is a whole object of one kind, and a `Model` any part of one. Both keep the fields that they do
not declare, and turn back into the JSON that an API server expects.
"""
