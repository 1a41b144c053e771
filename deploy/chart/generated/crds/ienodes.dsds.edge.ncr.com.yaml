# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ienodes.dsds.edge.ncr.com
spec:
  group: dsds.edge.ncr.com
  scope: Cluster
  names:
    kind: IENode
    listKind: IENodeList
    plural: ienodes
    singular: ienode
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: MAC
      type: string
      jsonPath: .spec.macAddress
    - name: Address
      type: string
      jsonPath: .spec.ipAddress
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A machine. Its PXE and the Node that it becomes have the same name.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              macAddress:
                description: Of the interface that boots, as in 52:54:00:12:34:56.
                type: string
              ipAddress:
                description: Its IPv4 address, in the boot subnet.
                type: string
              gateway:
                type: string
              dnsServers:
                items:
                  type: string
                type: array
            required:
            - macAddress
            - ipAddress
            type: object
        required:
        - spec
        type: object
