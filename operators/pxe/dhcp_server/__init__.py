"""`wireloom pxe dnsmasq`: a real dnsmasq that serves what dnsmasq-controller's objects say.

`dnsmasq_sync` watches the objects and writes their `config_lines`. A change restarts DHCP, and leaves TFTP
transfers alone.
"""
