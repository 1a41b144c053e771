# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dhcpoptions.dnsmasq.kvaps.cf
spec:
  group: dnsmasq.kvaps.cf
  scope: Namespaced
  names:
    kind: DhcpOptions
    listKind: DhcpOptionsList
    plural: dhcpoptions
    singular: dhcpoptions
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
        description: What DHCP tells its clients.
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
                      pattern: ^([0-9]+|option6?:.+)$
                      type: string
                    values:
                      items:
                        type: string
                      type: array
                    tags:
                      items:
                        type: string
                      type: array
                    encap:
                      type: string
                    viEncap:
                      type: string
                    leaseTime:
                      type: string
                      description: The vendor class, despite its name.
                  required:
                  - key
                  - values
                  type: object
                type: array
            type: object
        type: object
