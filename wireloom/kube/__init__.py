"""Every call to a Kubernetes API server."""
