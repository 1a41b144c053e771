# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: links.inv.nephio.org
spec:
  group: inv.nephio.org
  scope: Namespaced
  names:
    kind: Link
    listKind: LinkList
    plural: links
    singular: link
    categories:
    - nephio
    - inv
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Topology-A
      type: string
      jsonPath: .spec.endpoints[0].topology
    - name: Node-A
      type: string
      jsonPath: .spec.endpoints[0].nodeName
    - name: Interface-A
      type: string
      jsonPath: .spec.endpoints[0].interfaceName
    - name: Topology-B
      type: string
      jsonPath: .spec.endpoints[1].topology
    - name: Node-B
      type: string
      jsonPath: .spec.endpoints[1].nodeName
    - name: Interface-B
      type: string
      jsonPath: .spec.endpoints[1].interfaceName
    - name: VNI
      type: integer
      jsonPath: .status.vni
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Wired
      type: string
      jsonPath: .status.conditions[?(@.type=="Wired")].status
    - name: Detail
      type: string
      jsonPath: .status.conditions[?(@.type=="Wired")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A point-to-point Ethernet wire.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              endpoints:
                items:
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
                    lacpFallback:
                      type: boolean
                      description: Not used.
                    mac:
                      type: string
                      description: The default is a random one.
                      pattern: ^[0-9A-Fa-f][02468ACEace](:[0-9A-Fa-f]{2}){5}$
                  required:
                  - topology
                  - nodeName
                  - interfaceName
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .interfaceName
                    message: an interface name has 1 to 15 ASCII characters, none of them a space, '/', ':' or '%'
                    rule: self.interfaceName.matches('^[!-$&-.0-9;-~]{1,15}$') && !(self.interfaceName in ['.', '..'])
                maxItems: 2
                minItems: 2
                type: array
                x-kubernetes-validations:
                - message: the two ends are the same interface
                  rule: size(self) != 2 || self[0].topology != self[1].topology || self[0].nodeName != self[1].nodeName || self[0].interfaceName != self[1].interfaceName
              mtu:
                type: integer
                description: Of both ends. The default is the annotation wiring.wireloom.io/preferred-mtu, or --wiring-mtu.
                maximum: 65000
                minimum: 68
            required:
            - endpoints
            type: object
          status:
            properties:
              conditions:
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
              vni:
                type: integer
              mtu:
                type: integer
                description: The MTU in force.
              ends:
                items:
                  description: Where an end is, and the devices on that host that serve it.
                  properties:
                    cluster:
                      default: ''
                      type: string
                    host:
                      default: ''
                      type: string
                    pod:
                      default: ''
                      type: string
                    podUid:
                      default: ''
                      type: string
                    device:
                      default: ''
                      type: string
                    tunnel:
                      default: ''
                      type: string
                    interfaceId:
                      default: ''
                      description: Opaque. It changes when the interface is made anew, and is empty while that is not known.
                      type: string
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
