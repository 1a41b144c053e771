"""`wireloom pxe dnsmasq`: runs a real dnsmasq with what dnsmasq-controller's objects say."""
