# Does what must be done before a node starts. The arguments are sysctls and their values, by turns.
set -ef
sleep "${WIRELOOM_DELAY:-0}"

# The list is read anew each time, since a link may be removed from the topology while the node waits.
is_wired() {
    read -r INTERFACES </wireloom/pod/interfaces || true
    for interface in $INTERFACES; do
        [ -e "/sys/class/net/$interface" ] || return 1
    done
}
until is_wired; do sleep 0.2 2>/dev/null || sleep 1; done

if [ -n "$WIRELOOM_HOSTNAME" ]; then
    printf %s "$WIRELOOM_HOSTNAME" >/proc/sys/kernel/hostname
    printf '%s\n' "$WIRELOOM_HOSTNAME" >/etc/hostname || true
fi

# Docker's own values. An unprivileged node cannot set them, and a host may lack IPv6.
{
    echo 1 >/proc/sys/net/ipv4/ip_forward
    echo 0 >/proc/sys/net/ipv6/conf/all/disable_ipv6
    echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start
    echo 0 2147483647 >/proc/sys/net/ipv4/ping_group_range
} 2>/dev/null || true

set_sysctl() {
    { printf '%s\n' "$2" >"/proc/sys/$1"; } 2>/dev/null && return
    echo "the kernel refused the sysctl $1" >&2
    exit 1
}
while [ $# -gt 0 ]; do
    set_sysctl "$1" "$2"
    # Under containerlab the wires come later, and so get the defaults.
    case $1 in net/*/default/*)
        for interface in $INTERFACES; do
            own=${1%%/default/*}/$interface/${1##*/}
            [ ! -e "/proc/sys/$own" ] || set_sysctl "$own" "$2"
        done
    esac
    shift 2
done
