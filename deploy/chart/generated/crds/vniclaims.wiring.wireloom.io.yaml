# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vniclaims.wiring.wireloom.io
spec:
  group: wiring.wireloom.io
  scope: Cluster
  names:
    kind: VniClaim
    listKind: VniClaimList
    plural: vniclaims
    singular: vniclaim
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Namespace
      type: string
      jsonPath: .spec.holder.namespace
    - name: Link
      type: string
      jsonPath: .spec.holder.name
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: In the home cluster. It is named after its VNI, so only one Link can make it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              vni:
                type: integer
              holder:
                properties:
                  kind:
                    enum:
                    - Link
                    - Node
                    type: string
                  namespace:
                    type: string
                  name:
                    type: string
                  uid:
                    type: string
                required:
                - kind
                - namespace
                - name
                - uid
                type: object
              clusters:
                description: Where the Link may have Ports. A cluster is added before its Port is made.
                items:
                  type: string
                type: array
            required:
            - vni
            - holder
            - clusters
            type: object
        required:
        - spec
        type: object
