#!/bin/bash
# Writes the file from which SR Linux learns its hardware.
# The argument is the middle of the base MAC, as in 1A:2B. Without one it follows from the host's name.
set -eu

middle=${1:-}
if [ -z "$middle" ]; then
    read -r sum _ < <(md5sum <<<"$HOSTNAME")
    middle="${sum:0:2}:${sum:2:2}"
fi

template=$(</tmp/topo/topo-template.yml)
printf '%s\n' "${template//__RANDMAC__/${middle^^}}" >/tmp/topology.yml
