# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: labs.labs.wireloom.io
spec:
  group: labs.wireloom.io
  scope: Namespaced
  names:
    kind: Lab
    listKind: LabList
    plural: labs
    singular: lab
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Nodes
      type: string
      jsonPath: .status.readyNodes
    - name: Links
      type: string
      jsonPath: .status.wiredLinks
    - name: Detail
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A containerlab topology, spread over the fleet. It lives in the home cluster.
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
                description: The text of a containerlab topology file.
                type: string
              files:
                description: Those that it refers to.
                items:
                  properties:
                    path:
                      description: As the topology names it. One that ends in / is an empty folder.
                      type: string
                    text:
                      default: ''
                      type: string
                    base64:
                      default: ''
                      description: In place of text, for what is not UTF-8.
                      pattern: ^[A-Za-z0-9+/]*={0,2}$
                      type: string
                    executable:
                      default: false
                      type: boolean
                    private:
                      type: boolean
                      description: Whether only its owner may read it, as ssh demands of a key.
                  required:
                  - path
                  type: object
                type: array
              variables:
                description: The values of its ${VARIABLES}.
                type: object
                additionalProperties:
                  type: string
              clusterSelector:
                default: ''
                description: Use only the clusters whose Secrets have these labels.
                type: string
              placements:
                description: Limits for some nodes. The first that names a node counts.
                items:
                  properties:
                    nodes:
                      description: A node's name, in which * stands for anything.
                      type: string
                    cluster:
                      default: ''
                      type: string
                    clusterSelector:
                      default: ''
                      type: string
                  required:
                  - nodes
                  type: object
                type: array
            required:
            - topology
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
              namespace:
                type: string
                description: Of its nodes, in every cluster.
              clusters:
                description: Where it may have objects. A cluster is added before any is made.
                items:
                  type: string
                type: array
              placedFor:
                type: string
                description: A hash of the clusterSelector and placements that the nodes were last placed by.
              readyNodes:
                type: string
              wiredLinks:
                type: string
              nodes:
                items:
                  properties:
                    name:
                      type: string
                    kind:
                      type: string
                    image:
                      type: string
                    pod:
                      type: string
                    state:
                      enum:
                      - Unplaced
                      - Unreachable
                      - Pending
                      - Starting
                      - Failed
                      - Ready
                      type: string
                    message:
                      type: string
                    cluster:
                      type: string
                      description: A node stays there for as long as it may.
                    host:
                      type: string
                    address:
                      type: string
                    containerID:
                      type: string
                    ports:
                      items:
                        type: string
                      type: array
                      description: Where its published ports are reached, as in 192.0.2.1:31080->80/tcp.
                  required:
                  - name
                  - kind
                  - image
                  - pod
                  - state
                  type: object
                type: array
              links:
                items:
                  properties:
                    name:
                      type: string
                    endpoints:
                      items:
                        type: string
                      type: array
                    wired:
                      type: boolean
                    message:
                      type: string
                  required:
                  - name
                  - endpoints
                  - wired
                  type: object
                type: array
              warnings:
                description: What the topology asks for and does not get.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
