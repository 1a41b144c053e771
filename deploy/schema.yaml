# chart/values.schema.json is this, with the operators, their settings and what is required filled in.
# Run `make chart` after an edit.
$schema: http://json-schema.org/draft-07/schema#
definitions:
  label: {type: string, pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"}
  port: {type: integer, minimum: 1, maximum: 65535}
  ownPort: {type: integer, minimum: 1024, maximum: 65535}
  address: {type: string, pattern: "^[0-9A-Fa-f:.]*$"}
  count: {type: integer, minimum: 0}
  words: {type: array, items: {type: string}}
  texts: {type: object, additionalProperties: {type: string}}
  objects: {type: array, items: {type: object}}
  named: {type: array, items: {type: object, required: [name]}}
  secretKey:
    type: object
    additionalProperties: false
    required: [key]
    properties: {name: {type: string}, key: {type: string, minLength: 1}}
  resources:
    type: object
    additionalProperties: false
    properties: {requests: {type: object}, limits: {type: object}}
  pod:
    type: object
    additionalProperties: false
    properties:
      annotations: {$ref: "#/definitions/texts"}
      labels: {$ref: "#/definitions/texts"}
      affinity: {type: object}
      dnsConfig: {type: object}
      dnsPolicy: {type: string}
      hostAliases: {$ref: "#/definitions/objects"}
      nodeSelector: {$ref: "#/definitions/texts"}
      priorityClassName: {type: string}
      runtimeClassName: {type: string}
      schedulerName: {type: string}
      securityContext: {type: object}
      tolerations: {$ref: "#/definitions/objects"}
      topologySpreadConstraints: {$ref: "#/definitions/objects"}
  service:
    type: object
    additionalProperties: false
    properties:
      type: {enum: [ClusterIP, NodePort, LoadBalancer]}
      annotations: {$ref: "#/definitions/texts"}
  rbac:
    type: [string, array]
    items:
      type: object
      additionalProperties: false
      required: [rules]
      properties:
        namespace: {$ref: "#/definitions/label"}
        rules: {type: array, items: {type: object, required: [verbs]}}
  role:
    type: object
    additionalProperties: false
    required: [replicas, healthPort]
    properties:
      replicas: {$ref: "#/definitions/count"}
      healthPort: {$ref: "#/definitions/ownPort"}
      resources: {$ref: "#/definitions/resources"}
      pod: {$ref: "#/definitions/pod"}

type: object
additionalProperties: false
properties:
  global: {type: object}  # Helm adds it to a subchart's values
  enabled: {type: boolean}  # a parent chart's usual condition
  fullnameOverride: {type: string, pattern: "^([a-z]([-a-z0-9]{0,38}[a-z0-9])?)?$"}
  image:
    type: object
    additionalProperties: false
    properties:
      repository: {type: string, pattern: "^[^\\s@]+$"}
      tag: {type: string, pattern: "^\\S*$"}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
      pullSecrets: {$ref: "#/definitions/words"}
  operators: {type: array, uniqueItems: true}
  settings: {type: object, additionalProperties: false}
  app:
    type: object
    additionalProperties: false
    properties:
      names: {type: array, items: {type: string, pattern: "^[^-]"}}
      files: {type: object, propertyNames: {pattern: "^[-._a-zA-Z0-9]+$"}, additionalProperties: {type: string}}
      settings: {type: object, propertyNames: {pattern: "^[a-z][-a-z0-9]*$"}}
      rbac: {$ref: "#/definitions/rbac"}
      crds: {type: string}
  env: {$ref: "#/definitions/named"}
  volumes: {$ref: "#/definitions/named"}
  volumeMounts: {$ref: "#/definitions/named"}
  pod: {$ref: "#/definitions/pod"}
  containerSecurityContext: {type: object}
  hostNetwork: {type: boolean}
  ipv6: {type: boolean}
  watcher: {$ref: "#/definitions/role"}
  scheduler: {$ref: "#/definitions/role"}
  worker: {$ref: "#/definitions/role"}
  webhook:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      url: {type: string}
      service:
        type: object
        additionalProperties: false
        properties:
          type: {enum: [ClusterIP, NodePort, LoadBalancer]}
          annotations: {$ref: "#/definitions/texts"}
          clusterIP: {$ref: "#/definitions/address"}
          nodePort: {$ref: "#/definitions/port"}
          externalTrafficPolicy: {enum: [Cluster, Local]}
          loadBalancerClass: {type: string}
          loadBalancerIP: {$ref: "#/definitions/address"}
          loadBalancerSourceRanges: {$ref: "#/definitions/words"}
      from: {$ref: "#/definitions/objects"}
      tlsSecret: {type: string, pattern: "^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$"}
      replicas: {$ref: "#/definitions/count"}
      port: {$ref: "#/definitions/ownPort"}
      healthPort: {$ref: "#/definitions/ownPort"}
      resources: {$ref: "#/definitions/resources"}
      pod: {$ref: "#/definitions/pod"}
  autoscaling:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      minReplicas: {type: integer, minimum: 1}
      maxReplicas: {type: integer, minimum: 1}
      keysPerWorker: {type: integer, minimum: 1}
      metric: {type: string, minLength: 1}
      matchLabels: {$ref: "#/definitions/texts"}
      behavior: {type: object}
  redis:
    type: object
    additionalProperties: false
    properties:
      url: {type: string}
      urlSecret: {$ref: "#/definitions/secretKey"}
      passwordSecret: {$ref: "#/definitions/secretKey"}
      image: {type: string, pattern: "^\\S+$"}
      port: {$ref: "#/definitions/ownPort"}
      maxmemory: {type: string, pattern: "^[0-9]+[kmg]b$"}
      resources: {$ref: "#/definitions/resources"}
      pod: {$ref: "#/definitions/pod"}
  flower:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      user: {type: string, pattern: "^[-._@a-zA-Z0-9]+$"}
      passwordSecret: {$ref: "#/definitions/secretKey"}
      maxTasks: {type: integer, minimum: 1}
      service: {$ref: "#/definitions/service"}
      from: {$ref: "#/definitions/objects"}
      resources: {$ref: "#/definitions/resources"}
      pod: {$ref: "#/definitions/pod"}
  metrics:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      port: {$ref: "#/definitions/ownPort"}
      from: {$ref: "#/definitions/objects"}
      serviceMonitor:
        type: object
        additionalProperties: false
        properties: {enabled: {type: boolean}, labels: {$ref: "#/definitions/texts"}}
  wiringAgent:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: [boolean, "null"]}
      namespace: {$ref: "#/definitions/label"}
      underlay: {type: string, pattern: "^[^\\s/]{0,15}$"}
      runtimeSocket: {type: string, pattern: "^(/[-._a-zA-Z0-9]+){2,}$"}
      resources: {$ref: "#/definitions/resources"}
      nodeSelector: {$ref: "#/definitions/texts"}
  commands:
    type: object
    propertyNames: {pattern: "^[a-z]([-a-z0-9]{0,20}[a-z0-9])?$"}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [args]
      properties:
        args: {type: array, minItems: 1, items: {type: string}}
        replicas: {$ref: "#/definitions/count"}
        port: {$ref: "#/definitions/ownPort"}
        servicePort: {$ref: "#/definitions/port"}
        healthPath: {type: string, pattern: "^/"}
        service: {$ref: "#/definitions/service"}
        from: {$ref: "#/definitions/objects"}
        rbac: {$ref: "#/definitions/rbac"}
        likeRoles: {type: boolean}
        env: {$ref: "#/definitions/named"}
        volumes: {$ref: "#/definitions/named"}
        volumeMounts: {$ref: "#/definitions/named"}
        resources: {$ref: "#/definitions/resources"}
        pod: {$ref: "#/definitions/pod"}
      dependencies: {servicePort: [port], healthPath: [port], service: [port], from: [port]}
  rbac:
    type: object
    additionalProperties: false
    properties: {create: {type: boolean}}
  serviceAccount:
    type: object
    additionalProperties: false
    properties: {annotations: {$ref: "#/definitions/texts"}}
  installCRDs: {type: boolean}
  createNamespaces: {type: boolean}
  disruptionBudgets: {type: boolean}
  networkPolicies: {type: boolean}
