#!/bin/bash
# Prepares the container, and hands over to the image's own entrypoint.

sudo bash /tmp/topomac/topomac.sh "${SRLINUX_BASE_MAC:-}" || exit

# Copies, since SR Linux renames its config.json, and a ConfigMap's files are read-only links.
for file in "${SRLINUX_CONFIG_PATH:-/tmp/startup-config}"/*; do
    if [ -f "$file" ]; then
        sudo cp -L "$file" /etc/opt/srlinux/
    fi
done

exec /entrypoint.sh "$@"
