# The kinds whose image is made with vrnetlab: a launcher, QEMU and a disk.
# Each `vm-memory` is what that kind's launcher gives its virtual machines.

vrnetlab:
  credentials: {username: admin, password: admin}
  env: {CONNECTION_MODE: tc, USERNAME: $(USERNAME), PASSWORD: $(PASSWORD)}
  cmd: >
    --username $(USERNAME) --password $(PASSWORD) --hostname $(NODE)
    --connection-mode $(CONNECTION_MODE) --trace
  cpu-request: 1
  vm-memory: 4096
  interfaces: ["eth{1}"]
  hot-plug: false
  files: {/config/: ""}
  startup-config-path: /config/startup-config.cfg
  prepare: |
    if [ ! -c /dev/kvm ] && [ "${QEMU_CPU:-host}" = host ]; then
      echo "its host has no /dev/kvm: place it in a cluster whose hosts allow virtual machines" >&2
      exit 1
    fi
  healthcheck: {test: [CMD, grep, -q, ^0 running, /health], interval: 10}

generic_vm:
  extends: vrnetlab
  credentials: {username: clab, password: clab@123}
  cpu-request: 0.2
  vm-memory: 512

freebsd: {extends: vrnetlab, cpu-request: 0.2, vm-memory: 512, port-aliases: ["vtnet{1}"]}

openbsd: {extends: freebsd, port-aliases: ["vio{1}"]}

arista_veos:
  extends: vrnetlab
  names: [vr-veos, vr-arista_veos]
  vm-memory: 2048
  port-aliases: ["Ethernet1/{1}", "Et1/{1}"]

aruba_aoscx:
  extends: vrnetlab
  names: [vr-aoscx, vr-aruba_aoscx]
  vm-memory: 8192
  port-aliases: ["1/1/{1}"]

ciena_saos:
  extends: vrnetlab
  names: [vr-ciena_saos]
  credentials: {username: diag, password: ciena123}
  types: {"[358][0-9][0-9][0-9]*": }
  env: {SAOS_STARTUP_CONFIG_PATH: $(STARTUP_CONFIG)}
  vm-memory: 8196
  port-aliases: ["{1}"]
  startup-config-path: /config/startup-config.partial

cisco_asav:
  extends: vrnetlab
  credentials: {username: admin, password: CiscoAsa1!}
  vm-memory: 2048
  port-aliases: ["GigabitEthernet0/{0}", "Gi0/{0}"]

cisco_ftdv:
  extends: cisco_asav
  credentials: {username: admin, password: Admin@123}
  vm-memory: 8192

cisco_csr1000v:
  extends: vrnetlab
  names: [vr-csr, vr-cisco_csr, vr-cisco_csr1000v]
  port-aliases: ["GigabitEthernet{2}", "Gi{2}"]

cisco_c8000v:
  extends: cisco_csr1000v
  type: autonomous
  types: {autonomous controller: }
  env: {MODE: $(TYPE)}

cisco_n9kv:
  extends: vrnetlab
  names: [vr-n9kv, vr-cisco_n9kv]
  vm-memory: 10240
  port-aliases: ["Ethernet1/{1}", "Et1/{1}"]

cisco_xrv:
  extends: vrnetlab
  names: [vr-xrv, vr-cisco_xrv]
  credentials: {username: clab, password: clab@123}
  vm-memory: 3072
  port-aliases: ["GigabitEthernet0/0/0/{0}", "Gi0/0/0/{0}"]

cisco_xrv9k:
  extends: cisco_xrv
  names: [vr-xrv9k, vr-cisco_xrv9k]
  env: {VCPU: 2, RAM: 16384}
  cmd: >
    --username $(USERNAME) --password $(PASSWORD) --hostname $(NODE)
    --connection-mode $(CONNECTION_MODE) --vcpu $(VCPU) --ram $(RAM) --trace
  vm-memory: $(RAM)
  port-aliases:
    - GigabitEthernet0/0/0/{0}
    - Gi0/0/0/{0}
    - TenGigabitEthernet0/0/0/{0}
    - TenGigE0/0/0/{0}
    - Te0/0/0/{0}

cisco_cat9kv:
  extends: cisco_xrv9k
  credentials: {username: admin, password: admin}
  env: {VCPU: 4, RAM: 18432}
  port-aliases: ["GigabitEthernet1/0/{1}", "Gi1/0/{1}"]

dell_ftosv: {extends: vrnetlab, names: [vr-ftosv, vr-dell_ftosv]}

dell_sonic: {extends: vrnetlab, startup-config-path: /config/config_db.json}

sonic-vm: {extends: dell_sonic}

f5_bigip-ve:
  extends: vrnetlab
  credentials: {username: admin, password: Labl@b!234}
  env: {F5_HOSTNAME: $(NODE), F5_NEW_PASSWORD: $(PASSWORD), QEMU_MEMORY: 8192, QEMU_SMP: 4, QEMU_CPU: host}
  port-aliases: ["1.{1}"]

fortinet_fortigate:
  extends: vrnetlab
  vm-memory: 2048
  port-aliases: ["port{2}"]
  license-path: /tftpboot/appliance.lic

huawei_vrp: {extends: vrnetlab, vm-memory: 2048}

ipinfusion_ocnos: {extends: vrnetlab, credentials: {username: admin, password: admin@123}}

juniper_vqfx:
  extends: vrnetlab
  names: [vr-vqfx, vr-juniper_vqfx]
  credentials: {username: admin, password: admin@123}
  port-aliases: ["ge-0/0/{0}", "xe-0/0/{0}", "et-0/0/{0}"]

juniper_vmx: {extends: juniper_vqfx, names: [vr-vmx, vr-juniper_vmx], vm-memory: 6144}

juniper_vsrx: {extends: juniper_vqfx, names: [vr-vsrx, vr-juniper_vsrx]}

juniper_vjunosrouter: {extends: juniper_vqfx, vm-memory: 5120}

juniper_vjunosswitch: {extends: juniper_vjunosrouter, names: [vr-vjunosswitch, vr-juniper_vjunosswitch]}

juniper_vjunosevolved: {extends: juniper_vqfx, vm-memory: 8192}

mikrotik_ros:
  extends: vrnetlab
  names: [vr-ros, vr-mikrotik_ros]
  cpu-request: 0.2
  vm-memory: 256
  port-aliases: ["ether{2}"]
  files: {/ftpboot/: ""}
  startup-config-path: /ftpboot/config.auto.rsc

nokia_sros:
  extends: vrnetlab
  names: [vr-sros, vr-nokia_sros]
  type: sr-1
  types:  # Any other is a chassis with a card, or a custom line such as "cpu=2 ram=4 chassis=sr-1".
    sr-1 ixr-ec ixr-e2*: {vm-memory: 5120}
    sr-1s* ixr-r6: {vm-memory: 6144}
    sr-2se: {vm-memory: 12288}
    sr-7* sr-14s ixr-x3: {vm-memory: 10240}
    "*": {vm-memory: 8192}
  cmd: --trace --connection-mode $(CONNECTION_MODE) --hostname $(NODE) --variant $(TYPE)
  port-aliases: ["1/1/{1}"]
  files: {/tftpboot/: ""}
  startup-config-path: /tftpboot/config.txt
  partial-configs: refused  # The launcher boots a config as the whole one.
  license-path: /tftpboot/license.txt
  needs-license: true

paloalto_panos:
  extends: vrnetlab
  names: [vr-pan, vr-paloalto_panos]
  credentials: {username: admin, password: Admin@123}
  vm-memory: 6144
  port-aliases: ["Ethernet1/{1}"]
