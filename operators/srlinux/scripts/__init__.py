"""The scripts that the ConfigMaps carry into each Pod."""
