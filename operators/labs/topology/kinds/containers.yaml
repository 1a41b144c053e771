# The kinds that are containers of their own. The manual's page on kinds explains each key.

linux:

nokia_srlinux:  # The srlinux operator makes its Pod, so only these keys count.
  names: [srl]
  cpu-request: 0.5
  memory-request: 2GiB

# Unprivileged, because a pool's users can log in to it.
dummy:
  passive: true
  image: busybox:1.37
  privileged: false
  entrypoint: sleep 2147483647

bridge:
  extends: dummy
  entrypoint: sh -c
  cmd: |
    '
    [ -e /sys/class/net/bridge0 ] || ip link add name bridge0 type bridge || exit
    ip link set dev bridge0 arp off up
    while :; do
      for folder in /sys/class/net/*; do
        case ${folder##*/} in lo | eth0 | bridge0) continue ;; esac
        [ ! -e "$folder/brport" ] && read -r state <"$folder/operstate" && [ "$state" = up ] &&
          ip link set dev "${folder##*/}" master bridge0
      done
      sleep 1
    done
    '

ovs-bridge: {extends: bridge, warning: 'is a Linux bridge here, with no OpenFlow and no ovs-vsctl'}

frr:
  names: [frrouting]
  sysctls: {net.ipv4.ip_forward: 1, net.ipv6.conf.all.forwarding: 1}
  memory-request: 128MiB
  startup-config-path: /etc/frr/frr.conf
  default-config: |
    frr defaults traditional
    log stdout
  files:
    /etc/frr/: ""  # A whole folder, since FRR renames its config as it saves.
    /etc/frr/vtysh.conf: |
      service integrated-vtysh-config
    /etc/frr/daemons: |
      bgpd=yes
      ospfd=yes
      ospf6d=yes
      ripd=yes
      ripngd=yes
      isisd=yes
      pimd=yes
      pim6d=yes
      ldpd=yes
      nhrpd=yes
      eigrpd=yes
      babeld=yes
      sharpd=yes
      pbrd=yes
      bfdd=yes
      fabricd=yes
      vrrpd=yes
      pathd=yes
      vtysh_enable=yes
      frr_global_options="-A 127.0.0.1"
      zebra_options="-s 90000000"

arista_ceos:
  names: [ceos]
  credentials: {username: admin, password: admin}
  env:
    CEOS: 1
    EOS_PLATFORM: ceoslab
    container: docker
    ETBA: 1
    SKIP_ZEROTOUCH_BARRIER_IN_SYSDBINIT: 1
    INTFTYPE: eth
    MAPETH0: 1
    MGMT_INTF: eth0
  variables: {MgmtIntf: Management0}
  cmd: /sbin/init
  env-as-argument: systemd.setenv=
  cpu-request: 0.5
  memory-request: 2GiB
  interfaces: ["eth{1}", "eth{1}_{1}", "eth{1}_{1}_{1}", "et{1}", "et{1}_{1}", "et{1}_{1}_{1}"]
  hot-plug: false
  files:
    /mnt/flash/: ""
    /mnt/flash/system_mac_address: 00:1c:73:$(MAC_SUFFIX)
  startup-config-path: /mnt/flash/startup-config
  default-config: |
    hostname $(NODE)
    username $(USERNAME) privilege 15 secret $(PASSWORD)
    service routing protocols model multi-agent
    ip route 0.0.0.0/0 $(MGMT_GATEWAY)
    management api gnmi
       transport grpc default
    management api netconf
       transport ssh default
    management api http-commands
       no shutdown
    end
  # EOS takes eth0 over, and gives it only the address that is in its config.
  prepare: |
    config=/mnt/flash/startup-config
    [ -w $config ] || exit 0
    port=$(grep -so 'Management[0-9/]\+' /mnt/flash/EosIntfMapping.json || echo Management0)
    rest=$(grep -svx end $config || true)
    printf '%s\n' "$rest" "interface $port" "   ip address $MGMT_ADDRESS/$MGMT_LENGTH" end >$config
  healthcheck: {test: [CMD, wfw, -t, 5], interval: 15}

cisco_iol:
  credentials: {username: admin, password: admin}
  type: iol
  types:
    iol: {variables: {ROUTED: ""}}
    l2: {variables: {ROUTED: " no switchport\n"}}
  env: {IOL_PID: $(NUMBER)}
  cpu-request: 0.1
  memory-request: 768MiB
  interfaces: ["eth{1}"]
  port-aliases: ["Ethernet{0}/{1}", "e{0}/{1}"]
  ports-per-slot: 4
  hot-plug: false
  each-port:
    NETMAP_LINES: "$(IOL_PID):$(SLOT)/$(PORT) 513:$(SLOT)/$(PORT)\n"
    IOUYAP_SECTIONS: "[513:$(SLOT)/$(PORT)]\neth_dev = $(INTERFACE)\n"
    ENABLED_PORTS: "interface Ethernet$(SLOT)/$(PORT)\n no shutdown\n!\n"
  files:
    /iol/nvram_$(IOL_PID:05): ""
    /iol/NETMAP: "$(IOL_PID):0/0 513:0/0\n$(NETMAP_LINES)"
    /iol/iouyap.ini: |-
      [default]
      base_port = 49000
      netmap = /iol/NETMAP
      [513:0/0]
      eth_dev = eth0
      $(IOUYAP_SECTIONS)
  startup-config-path: /iol/config.txt
  partial-configs: merged
  default-config: |
    hostname $(NODE)
    no aaa new-model
    ip domain name lab
    no ip domain lookup
    ip cef
    ipv6 unicast-routing
    username $(USERNAME) privilege 15 secret $(PASSWORD)
    vrf definition clab-mgmt
     address-family ipv4
     address-family ipv6
    !
    interface Ethernet0/0
    $(ROUTED) vrf forwarding clab-mgmt
     ip address $(MGMT_ADDRESS) $(MGMT_MASK)
     no shutdown
    !
    $(ENABLED_PORTS)ip route vrf clab-mgmt 0.0.0.0 0.0.0.0 Ethernet0/0 $(MGMT_GATEWAY)
    ip ssh version 2
    crypto key generate rsa modulus 2048
    line vty 0 4
     login local
     transport input ssh
    !
    $(PARTIAL)
    end

cisco_xrd:
  names: [xrd]
  credentials: {username: clab, password: clab@123}
  env:
    XR_FIRST_BOOT_CONFIG: /etc/xrd/first-boot.cfg
    XR_MGMT_INTERFACES: linux:eth0,xr_name=Mg0/RP0/CPU0/0,chksum,snoop_v4,snoop_v6
    XR_INTERFACES: $(XR_PORTS)
  cpu-request: 0.5
  memory-request: 2GiB
  interfaces: ["Gi0-0-0-{0}"]
  hot-plug: false
  each-port: {XR_PORTS: "linux:$(INTERFACE),xr_name=Gi0/0/0/$(PORT);"}
  files: {/xr-storage/: ""}
  startup-config-path: /etc/xrd/first-boot.cfg
  default-config: |
    hostname $(NODE)
    username $(USERNAME)
     group root-lr
     group cisco-support
     secret $(PASSWORD)
    !
    grpc
     port 9339
     no-tls
    !
    line default
     transport input ssh
    !
    netconf-yang agent
     ssh
    !
    router static
     address-family ipv4 unicast
      0.0.0.0/0 MgmtEth0/RP0/CPU0/0 $(MGMT_GATEWAY)
     !
    !
    ssh server v2
    ssh server netconf
    end

juniper_cjunosevolved:
  names: [cjunosevolved]
  cpu-request: 1
  vm-memory: 8192
  interfaces: ["eth{4}"]
  hot-plug: false
  files: {/config/: ""}
  startup-config-path: /config/startup-config.cfg

juniper_crpd:
  names: [crpd]
  cpu-request: 0.1
  memory-request: 512MiB
  files: {/config/: "", /var/log/: ""}
  license-path: /config/license/safenet/junos_sfnt.lic
  startup-config-path: /config/juniper.conf
  default-config: |  # The hash is of clab123.
    system {
        root-authentication {
            encrypted-password "$6$wireloom$Z3q6KwzSHvcC0ix3MCLnslDbpjE9cvqAv0ibC1GevpD4RRcPi6R8YgDjcHgA1TDJxWBR.kI2TrWpn..bd6KEM0";
        }
        services {
            ssh {
                root-login allow;
            }
        }
    }
  healthcheck: {test: [CMD, cli, show version], interval: 15}
  exec:
    - sh -c 'file=/config/license/safenet/junos_sfnt.lic; [ ! -e $file ] || cli request system license add $file'

keysight_ixia-c-one:
  cpu-request: 0.5
  memory-request: 1GiB
  interfaces: ["eth{1}"]
  hot-plug: false
  healthcheck: {test: [CMD, test, -e, /home/keysight/ixia-c-one/init-done], interval: 5}

sonic-vs:
  entrypoint: supervisord
  cpu-request: 0.5
  memory-request: 1GiB
  interfaces: ["eth{1}"]
  hot-plug: false
  # SONiC mirrors each ethN in an interface of its own, and only that one may answer.
  prepare: |
    for port in $INTERFACES; do
      ip link set dev "$port" arp off
      echo 1 >"/proc/sys/net/ipv6/conf/$port/disable_ipv6" || true
    done
  healthcheck: {test: [CMD, supervisorctl, pid], interval: 15}
  exec: [supervisorctl start bgpd]
