"""What an SR Linux node is made of, as pure functions.

They give its Pod, the ConfigMaps and the licence that the Pod mounts, and the commands that load its config.
"""
