# Finds the Pod's address on eth0, and puts it in the startup config for a node that takes eth0 over.
addresses=$(ip -4 -o address show dev eth0)
routes=$(ip -4 route)
prefix=$(echo "$addresses" | sed -n '1s/.* inet \([^ ]*\).*/\1/p')
MGMT_GATEWAY=$(echo "$routes" | sed -n 's/^default via \([^ ]*\).*/\1/p' | sed 1q)
MGMT_ADDRESS=${prefix%/*} MGMT_LENGTH=${prefix#*/}
bits=$((0xffffffff << (32 - ${MGMT_LENGTH:-0})))
MGMT_MASK=$((bits >> 24 & 255)).$((bits >> 16 & 255)).$((bits >> 8 & 255)).$((bits & 255))
if [ -w "$WIRELOOM_CONFIG" ]; then
    text=$(sed "s/[$](MGMT_ADDRESS)/$MGMT_ADDRESS/g; s/[$](MGMT_LENGTH)/$MGMT_LENGTH/g
        s/[$](MGMT_MASK)/$MGMT_MASK/g; s/[$](MGMT_GATEWAY)/$MGMT_GATEWAY/g" "$WIRELOOM_CONFIG")
    printf '%s\n' "$text" >"$WIRELOOM_CONFIG"
fi
