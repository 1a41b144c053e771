# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: problemenvironments.netcon.janog.gr.jp
spec:
  group: netcon.janog.gr.jp
  scope: Namespaced
  names:
    kind: ProblemEnvironment
    listKind: ProblemEnvironmentList
    plural: problemenvironments
    singular: problemenvironment
    shortNames:
    - pe
    - probenv
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Scheduled
      type: string
      jsonPath: .status.conditions[?(@.type=="Scheduled")].status
    - name: Deployed
      type: string
      jsonPath: .status.conditions[?(@.type=="Deployed")].status
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Assigned
      type: string
      jsonPath: .status.conditions[?(@.type=="Assigned")].status
    - name: Worker
      type: string
      jsonPath: .spec.workerName
      priority: 1
    - name: Password
      type: string
      jsonPath: .status.password
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: One lab, which is used once.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              topologyFile:
                properties:
                  configMapRef:
                    properties:
                      name:
                        type: string
                      key:
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: A ConfigMap in the lab's namespace, and the key that holds the file.
                required:
                - configMapRef
                type: object
                description: The containerlab topology.
              configFiles:
                description: Files that the topology refers to, as config/KEY.
                items:
                  properties:
                    configMapRef:
                      properties:
                        name:
                          type: string
                        key:
                          type: string
                      required:
                      - name
                      - key
                      type: object
                      description: A ConfigMap in the lab's namespace, and the key that holds the file.
                  required:
                  - configMapRef
                  type: object
                type: array
              workerName:
                type: string
                description: The Worker that runs the lab. One is elected unless this is set.
              workerSelectors:
                description: Elect only among the Workers that match one of these.
                items:
                  description: Matches the Workers for which all of its terms hold.
                  properties:
                    matchLabels:
                      maxProperties: 16
                      type: object
                      x-kubernetes-validations:
                      - message: each key must be a label key
                        rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      additionalProperties:
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                        type: string
                    matchExpressions:
                      items:
                        properties:
                          key:
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          operator:
                            enum:
                            - In
                            - NotIn
                            - Exists
                            - DoesNotExist
                            maxLength: 12
                            type: string
                          values:
                            items:
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              type: string
                            maxItems: 64
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .values
                          message: In and NotIn need values, and the other operators take none
                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                      maxItems: 16
                      type: array
                  type: object
                maxItems: 32
                type: array
            required:
            - topologyFile
            type: object
            x-kubernetes-validations:
            - fieldPath: .workerName
              message: workerName cannot be changed or cleared once it is set
              rule: '!has(oldSelf.workerName) || oldSelf.workerName == '''' || (has(self.workerName) && self.workerName == oldSelf.workerName)'
            - fieldPath: .topologyFile
              message: topologyFile cannot be changed
              rule: self.topologyFile == oldSelf.topologyFile
            - fieldPath: .workerSelectors
              message: workerSelectors cannot be changed
              rule: '(has(self.workerSelectors) ? self.workerSelectors.map(s, has(s.matchLabels) ? s.matchLabels : {}) : []) == (has(oldSelf.workerSelectors) ? oldSelf.workerSelectors.map(s, has(s.matchLabels) ? s.matchLabels : {}) : [])'
            - fieldPath: .workerSelectors
              message: workerSelectors cannot be changed
              rule: '(has(self.workerSelectors) ? self.workerSelectors.map(s, has(s.matchExpressions) ? s.matchExpressions.map(e, [[e.key, e.operator], has(e.values) ? e.values : []]) : []) : []) == (has(oldSelf.workerSelectors) ? oldSelf.workerSelectors.map(s, has(s.matchExpressions) ? s.matchExpressions.map(e, [[e.key, e.operator], has(e.values) ? e.values : []]) : []) : [])'
          status:
            properties:
              password:
                type: string
                description: What the contestant logs in with.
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
              containers:
                description: As the agent last saw them.
                items:
                  properties:
                    name:
                      description: The node's name in the topology.
                      type: string
                    image:
                      type: string
                    containerID:
                      type: string
                    containerName:
                      type: string
                    managementIPAddress:
                      type: string
                    ready:
                      type: boolean
                  required:
                  - name
                  - image
                  - containerID
                  - containerName
                  - managementIPAddress
                  - ready
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
