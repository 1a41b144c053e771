# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ports.wiring.wireloom.io
spec:
  group: wiring.wireloom.io
  scope: Cluster
  names:
    kind: Port
    listKind: PortList
    plural: ports
    singular: port
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Topology
      type: string
      jsonPath: .spec.topology
    - name: Node
      type: string
      jsonPath: .spec.nodeName
    - name: Interface
      type: string
      jsonPath: .spec.interfaceName
    - name: Host
      type: string
      jsonPath: .spec.host
    - name: VNI
      type: integer
      jsonPath: .spec.vni
    - name: State
      type: string
      jsonPath: .status.state
    - name: Path-MTU
      type: integer
      jsonPath: .status.details.pathMtu
      priority: 1
    - name: Detail
      type: string
      jsonPath: .status.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: |-
          In an end's own cluster: what its host is to hold, and what the agent there has found.

          It is named after its interface, so only one Link can make it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              topology:
                description: The namespace of the Pod.
                maxLength: 64
                type: string
              nodeName:
                description: The Pod's name, or its label inv.nephio.org/node-name, or a host's name.
                maxLength: 64
                type: string
              interfaceName:
                maxLength: 64
                type: string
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
              host:
                default: ''
                type: string
              pod:
                default: ''
                description: Empty if the interface is the host's own.
                type: string
              podUid:
                default: ''
                type: string
              built:
                default: false
                description: Whether the host should have the interface.
                type: boolean
              mtu:
                default: 0
                type: integer
              mac:
                default: ''
                type: string
              vni:
                default: 0
                description: 0 unless the far end is on another host.
                type: integer
              udpPort:
                default: 0
                type: integer
              peer:
                default: ''
                description: The far host's address or, with no VNI, the far end's device. Without one there is no carrier.
                type: string
              probe:
                description: Absent unless there is a tunnel whose agents can both probe.
                properties:
                  near:
                    type: string
                  far:
                    type: string
                  mtu:
                    type: integer
                required:
                - near
                - far
                - mtu
                type: object
            required:
            - topology
            - nodeName
            - interfaceName
            - holder
            type: object
          status:
            properties:
              state:
                description: The interface exists if it is Up, Down (with no wire) or Failed (to get its wire).
                enum:
                - Up
                - Down
                - Failed
                - Waiting
                - Refused
                - Removed
                type: string
              message:
                default: ''
                type: string
              host:
                default: ''
                type: string
              podUid:
                default: ''
                type: string
              address:
                default: ''
                description: The host's end of its tunnels.
                type: string
              observedGeneration:
                default: 0
                type: integer
              details:
                description: What only some agents report, and only some CRDs store.
                properties:
                  observedGeneration:
                    default: 0
                    description: If the status has another, these are left over from an earlier agent.
                    type: integer
                  interfaceId:
                    default: ''
                    description: It changes when the interface is made anew.
                    type: string
                  pathMtu:
                    type: integer
                    description: The largest MTU, up to the probe's, that passes both ways. It is 0 if none does.
                  probeError:
                    default: ''
                    description: Why the agent cannot probe.
                    type: string
                type: object
            required:
            - state
            type: object
        required:
        - spec
        type: object
