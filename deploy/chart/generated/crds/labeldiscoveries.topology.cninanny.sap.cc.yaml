# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: labeldiscoveries.topology.cninanny.sap.cc
spec:
  group: topology.cninanny.sap.cc
  scope: Namespaced
  names:
    kind: LabelDiscovery
    listKind: LabelDiscoveryList
    plural: labeldiscoveries
    singular: labeldiscovery
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: The racks of a cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              topology_label:
                description: The Node label whose values are the racks.
                type: string
            required:
            - topology_label
            type: object
          status:
            properties:
              discovered_topology_values:
                description: By the label's value.
                type: object
                additionalProperties:
                  properties:
                    finalized:
                      description: Whether its peers exist. Set it to false to discover them again.
                      type: boolean
                  required:
                  - finalized
                  type: object
            required:
            - discovered_topology_values
            type: object
        type: object
