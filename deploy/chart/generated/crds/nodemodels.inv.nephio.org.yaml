# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemodels.inv.nephio.org
spec:
  group: inv.nephio.org
  scope: Namespaced
  names:
    kind: NodeModel
    listKind: NodeModelList
    plural: nodemodels
    singular: nodemodel
    categories:
    - nephio
    - inv
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: The ports of a kind of device.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              provider:
                type: string
              interfaces:
                items:
                  properties:
                    name:
                      type: string
                    speed:
                      type: string
                  required:
                  - name
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
