"""Kubernetes objects as plain JSON."""

from typing import Any, TypeAlias

Object: TypeAlias = dict[str, Any]
