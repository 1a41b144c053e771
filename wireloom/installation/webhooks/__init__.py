"""What the webhook role leaves in clusters: its `configurations` in each, and a Secret at home."""
