# docs/helm.md has examples.

# No image is published. Build one from the Dockerfile.
image:
  repository: wireloom
  tag: ""  # Default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names of Secrets, which the wiring agent and bgp's Jobs need in their own namespaces too

# What objects are called. Default: the release's name, with -wireloom added unless it is in there.
fullnameOverride: ""

# Built-in operators, such as [wiring, srlinux]. Each brings its CRDs and its roles.
# With none, and no app, the fleet is cached and there are no workers.
operators: []

# Flags of the roles and of those operators, without the dashes: {cluster-name: hub, shared-cache: ["pods:off"]}.
# `installation` defaults to the objects' name, and `secret-namespace` to the release's namespace.
# Those that are secret, such as srlinux-password, are refused here: give their variables in `env`.
# With {rollout-stage: [ring=canary]}, an upgrade keeps the old workers until the new ones have passed each stage.
# A new `rollout-revision` then makes a new revision although nothing else has changed, as for a moved image tag.
settings: {}

# Your own operator.
app:
  names: []  # APPs: one of `files`, or a file, module:attribute or operator in the image
  files: {}  # source by file name, which is mounted in the working folder
  settings: {}  # its flags, written as in `settings`
  rbac: ""  # what `wireloom rbac` prints, or a list of {namespace, rules} where no namespace means all
  crds: ""  # what `wireloom crds` prints, or any CRDs in YAML

# For the roles and Flower, as in a Pod.
env: []
volumes: []
volumeMounts: []

# For every Pod but the wiring agent's. Each part has a `pod` too, which is laid over this one. It takes
# annotations, labels, affinity, dnsConfig, dnsPolicy, hostAliases, nodeSelector, priorityClassName,
# runtimeClassName, schedulerName, securityContext, tolerations and topologySpreadConstraints.
pod:
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000  # On OpenShift, which chooses its own, a user or group of 1000 is left out.
    runAsGroup: 1000
    seccompProfile: {type: RuntimeDefault}
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Run the roles and the bundled Redis before there is a Pod network or cluster DNS, as the bgp operator may have to.
hostNetwork: false
# For a cluster whose Pods and Services have IPv6 addresses first.
ipv6: false

# The ports differ so that the roles can share a host's network.
watcher:
  replicas: 2
  healthPort: 9781
  resources: {requests: {cpu: 100m, memory: 160Mi}}
  pod: {}
scheduler:
  replicas: 2
  healthPort: 9782
  resources: {requests: {cpu: 100m, memory: 96Mi}}
  pod: {}
worker:
  replicas: 2
  healthPort: 9783  # With stages and hostNetwork, each revision takes one of the 100 ports from this one on.
  resources: {requests: {cpu: 100m, memory: 256Mi}}
  pod: {}

# Serves the APPs' admission handlers, and registers them in each cluster. The roles' account gets the right to do so.
# Its configurations outlast it and then refuse writes: read docs/helm.md before you switch it off or uninstall.
webhook:
  enabled: false
  url: ""  # Required: where the clusters' API servers reach the Service, whose port follows it
  # It also takes clusterIP, externalTrafficPolicy, loadBalancerClass, loadBalancerIP and loadBalancerSourceRanges,
  # and a nodePort, which for the type NodePort is the URL's port by default.
  service: {type: ClusterIP, annotations: {}}
  from: []  # who may connect, as in a NetworkPolicy. Default: anyone, since an API server has no labels to be known by
  tlsSecret: ""  # the name of a Secret with tls.crt, tls.key and perhaps ca.crt. Default: the role makes its own certificates
  replicas: 2
  port: 9443  # in the Pod
  healthPort: 9779
  resources: {requests: {cpu: 100m, memory: 128Mi}}
  pod: {}

# Scales the workers, and with stages only the latest revision's.
# The cluster must serve `metric` as an external metric, as prometheus-adapter can.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  keysPerWorker: 200  # that may wait for each
  metric: wireloom_queue_waiting
  matchLabels: {}  # Default: {installation: this one}
  behavior: {}  # as in a HorizontalPodAutoscaler

redis:
  # An external Redis, by its URL or by a Secret that holds it. With neither, one is bundled.
  url: ""
  urlSecret: {name: "", key: url}

  # The bundled one's password, of letters and digits. Default: one that is generated in the cluster, and kept.
  passwordSecret: {name: "", key: password}
  image: docker.io/library/redis:8.8
  port: 6379
  maxmemory: 1gb  # keep it well below any limit in `resources`
  resources: {requests: {cpu: 50m, memory: 128Mi}}
  pod: {}

flower:
  enabled: true
  user: admin
  passwordSecret: {name: "", key: password}  # Default: one that is generated in the cluster, and kept
  maxTasks: 10000
  service: {type: ClusterIP, annotations: {}}
  from: []  # who may connect, as in a NetworkPolicy. Default: anyone
  resources: {requests: {cpu: 50m, memory: 128Mi}}
  pod: {}

# Each scheduler serves those of the whole installation.
metrics:
  enabled: true
  port: 9780
  from: []  # who may connect, as in a NetworkPolicy. Default: anyone
  serviceMonitor: {enabled: false, labels: {}}  # for the Prometheus Operator

# A privileged DaemonSet, in this cluster only.
wiringAgent:
  enabled: null  # Default: if `operators` has wiring
  namespace: wireloom-wiring  # its own, so that the release's can refuse privileged Pods
  underlay: ""  # a device's name. Default: the one with the Node's address
  runtimeSocket: /run/containerd/containerd.sock
  resources: {requests: {cpu: 50m, memory: 96Mi}}
  nodeSelector: {}

# Other commands that keep running. Each is a Deployment and, with a port, a Service. All get `settings`.
commands: {}
#  gateway:
#    args: [problems, gateway, --listen, "0.0.0.0:8082"]  # after `wireloom`
#    replicas: 1
#    port: 8082
#    servicePort: 80  # Default: the same
#    healthPath: /healthz  # Default: the probes only connect
#    service: {type: ClusterIP, annotations: {}}
#    from: []
#    rbac: ""  # for an account of its own, written as app.rbac is
#    likeRoles: false  # instead, give it the roles' account, Redis, files, env and volumes
#    env: []
#    volumes: []
#    volumeMounts: []
#    resources: {}
#    pod: {}

rbac:
  # false leaves the roles and bindings of the chart's own accounts to you, but for the one that generates passwords.
  create: true
serviceAccount:
  annotations: {}

# Either skips those that others have made. Neither is deleted with the release.
installCRDs: true
createNamespaces: true  # those that the operators' roles are in

disruptionBudgets: true
networkPolicies: true
