# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: problems.netcon.janog.gr.jp
spec:
  group: netcon.janog.gr.jp
  scope: Namespaced
  names:
    kind: Problem
    listKind: ProblemList
    plural: problems
    singular: problem
    shortNames:
    - p
    - prob
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Desired
      type: integer
      jsonPath: .spec.assignableReplicas
    - name: Scheduled
      type: integer
      jsonPath: .status.replicas.scheduled
      priority: 1
    - name: Assignable
      type: integer
      jsonPath: .status.replicas.assignable
    - name: Assigned
      type: integer
      jsonPath: .status.replicas.assigned
      priority: 1
    - name: Total
      type: integer
      jsonPath: .status.replicas.total
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A contest problem, and the size of its pool of labs.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              assignableReplicas:
                description: How many spare labs to keep. Assigned ones are extra.
                minimum: 0
                type: integer
              template:
                properties:
                  metadata:
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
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
                required:
                - spec
                type: object
                description: What labs are made from. A change to it or to its files replaces the spares, and no assigned lab.
            required:
            - assignableReplicas
            - template
            type: object
          status:
            properties:
              replicas:
                properties:
                  total:
                    description: All labs, even those being deleted.
                    type: integer
                  scheduled:
                    description: Those that have a Worker.
                    type: integer
                  assignable:
                    description: Those that could be handed out now.
                    type: integer
                  assigned:
                    description: Those that have been handed out, and are ready.
                    type: integer
                required:
                - total
                - scheduled
                - assignable
                - assigned
                type: object
            required:
            - replicas
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: metadata.name becomes a label, so it can have at most 63 characters
