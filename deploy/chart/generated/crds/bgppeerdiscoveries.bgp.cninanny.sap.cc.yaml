# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bgppeerdiscoveries.bgp.cninanny.sap.cc
spec:
  group: bgp.cninanny.sap.cc
  scope: Namespaced
  names:
    kind: BgpPeerDiscovery
    listKind: BgpPeerDiscoveryList
    plural: bgppeerdiscoveries
    singular: bgppeerdiscovery
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: The routers of the rack that it is named after.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: It has no fields.
            properties: {}
            type: object
          status:
            properties:
              discovered_peers:
                description: Their addresses.
                items:
                  type: string
                type: array
            required:
            - discovered_peers
            type: object
        type: object
