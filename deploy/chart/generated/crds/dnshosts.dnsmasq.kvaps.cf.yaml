# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnshosts.dnsmasq.kvaps.cf
spec:
  group: dnsmasq.kvaps.cf
  scope: Namespaced
  names:
    kind: DnsHosts
    listKind: DnsHostsList
    plural: dnshosts
    singular: dnshosts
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
        description: Names for addresses. Only dnsmasq-controller serves these.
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
                    ip:
                      type: string
                    hostnames:
                      items:
                        type: string
                      type: array
                  required:
                  - ip
                  type: object
                type: array
            type: object
        type: object
