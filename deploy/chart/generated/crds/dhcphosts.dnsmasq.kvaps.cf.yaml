# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dhcphosts.dnsmasq.kvaps.cf
spec:
  group: dnsmasq.kvaps.cf
  scope: Namespaced
  names:
    kind: DhcpHosts
    listKind: DhcpHostsList
    plural: dhcphosts
    singular: dhcphosts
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
        description: DHCP reservations.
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
              hosts:
                items:
                  properties:
                    macs:
                      items:
                        type: string
                      type: array
                    clientID:
                      type: string
                    setTags:
                      items:
                        type: string
                      type: array
                    tags:
                      items:
                        type: string
                      type: array
                    ip:
                      type: string
                    hostname:
                      type: string
                    leaseTime:
                      type: string
                    ignore:
                      type: boolean
                  type: object
                type: array
            type: object
        type: object
