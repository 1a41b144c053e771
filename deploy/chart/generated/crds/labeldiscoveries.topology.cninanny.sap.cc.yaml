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
              conditions:
                description: Blocked is True while no peer can be made, and says why.
                items:
                  description: One aspect of the object's state.
                  properties:
                    type:
                      description: What it is about, such as Ready.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                    status:
                      description: True, False or Unknown, which in Python is None.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, as one CamelCase word.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The generation of the object that it was set for.
                      minimum: 0
                      type: integer
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
            required:
            - discovered_topology_values
            type: object
        type: object
