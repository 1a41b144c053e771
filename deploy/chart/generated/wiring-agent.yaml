# Written by deploy/generate.py. Run `make chart` instead of editing it.
manifests:
- apiVersion: v1
  kind: Namespace
  metadata:
    name: ${namespace}
    labels:
      pod-security.kubernetes.io/enforce: privileged
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: wireloom-wiring-agent
    namespace: ${namespace}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: wireloom-wiring-agent-${namespace}
  rules:
  - apiGroups:
    - wiring.wireloom.io
    resources:
    - ports
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - wiring.wireloom.io
    resources:
    - ports/status
    verbs:
    - patch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    name: wireloom-wiring-agent-${namespace}
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: wireloom-wiring-agent-${namespace}
  subjects:
  - kind: ServiceAccount
    name: wireloom-wiring-agent
    namespace: ${namespace}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    name: wireloom-wiring-agent-scc
    namespace: ${namespace}
  rules:
  - apiGroups:
    - security.openshift.io
    resources:
    - securitycontextconstraints
    verbs:
    - use
    resourceNames:
    - privileged
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: wireloom-wiring-agent-scc
    namespace: ${namespace}
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: wireloom-wiring-agent-scc
  subjects:
  - kind: ServiceAccount
    name: wireloom-wiring-agent
    namespace: ${namespace}
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    name: wireloom-wiring-agent
    namespace: ${namespace}
  spec:
    scopeSelector:
      matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values:
        - system-node-critical
- apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    name: wireloom-wiring-agent
    namespace: ${namespace}
  spec:
    selector:
      matchLabels:
        app.kubernetes.io/name: wireloom-wiring-agent
    template:
      metadata:
        labels:
          app.kubernetes.io/name: wireloom-wiring-agent
      spec:
        serviceAccountName: wireloom-wiring-agent
        hostNetwork: true
        hostPID: true
        priorityClassName: system-node-critical
        nodeSelector:
          kubernetes.io/os: linux
        tolerations:
        - operator: Exists
        containers:
        - name: agent
          image: ${image}
          command:
          - wireloom
          - wiring
          - agent
          args:
          - --runtime-socket=${socket-folder}/${socket-name}
          env:
          - name: WIRELOOM_WIRING_HOST
            valueFrom:
              fieldRef:
                fieldPath: spec.nodeName
          - name: WIRELOOM_WIRING_UNDERLAY
            valueFrom:
              fieldRef:
                fieldPath: status.hostIP
          securityContext:
            privileged: true
            runAsUser: 0
          volumeMounts:
          - name: runtime
            mountPath: ${socket-folder}
            mountPropagation: HostToContainer
          - name: netns
            mountPath: /var/run/netns
            mountPropagation: HostToContainer
        volumes:
        - name: runtime
          hostPath:
            path: ${socket-folder}
            type: DirectoryOrCreate
        - name: netns
          hostPath:
            path: /var/run/netns
            type: DirectoryOrCreate
