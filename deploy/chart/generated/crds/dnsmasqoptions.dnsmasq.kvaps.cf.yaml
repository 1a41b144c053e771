# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsmasqoptions.dnsmasq.kvaps.cf
spec:
  group: dnsmasq.kvaps.cf
  scope: Namespaced
  names:
    kind: DnsmasqOptions
    listKind: DnsmasqOptionsList
    plural: dnsmasqoptions
    singular: dnsmasqoptions
  versions:
  - name: v1beta1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Controller
      type: string
      jsonPath: .spec.controller
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Lines of dnsmasq's configuration.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              controller:
                default: ''
                description: Only the instance with this --controller serves the object.
                type: string
              options:
                items:
                  properties:
                    key:
                      enum:
                      - add-mac
                      - alias
                      - auth-zone
                      - bootp-dynamic
                      - caa-record
                      - cname
                      - dhcp-boot
                      - dhcp-broadcast
                      - dhcp-circuitid
                      - dhcp-duid
                      - dhcp-generate-names
                      - dhcp-host
                      - dhcp-ignore
                      - dhcp-ignore-names
                      - dhcp-mac
                      - dhcp-match
                      - dhcp-name-match
                      - dhcp-option
                      - dhcp-option-force
                      - dhcp-range
                      - dhcp-remoteid
                      - dhcp-subscrid
                      - dhcp-userclass
                      - dhcp-vendorclass
                      - dns-rr
                      - domain
                      - host-record
                      - local
                      - mx-host
                      - naptr-record
                      - ptr-record
                      - pxe-service
                      - rebind-domain-ok
                      - rev-server
                      - server
                      - srv-host
                      - synth-domain
                      - tag-if
                      - txt-record
                      type: string
                    values:
                      items:
                        type: string
                      type: array
                  required:
                  - key
                  - values
                  type: object
                type: array
            type: object
        type: object
