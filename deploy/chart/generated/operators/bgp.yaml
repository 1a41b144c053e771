# Written by deploy/generate.py. Run `make chart` instead of editing it.
defaults:
  installation: ''
  lease-namespace: ''
  namespace: cni-nanny
  service-account-name: cni-nanny-controller-manager
  host-endpoint-interface: ''
grants:
- namespace: ''
  rules:
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - get
    - create
    - patch
  - apiGroups:
    - ''
    resources:
    - namespaces
    resourceNames:
    - ${namespace}
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - projectcalico.org
    resources:
    - bgppeers
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
- namespace: ${namespace}
  rules:
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - bgp.cninanny.sap.cc
    resources:
    - bgppeerdiscoveries
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - bgp.cninanny.sap.cc
    resources:
    - bgppeerdiscoveries/finalizers
    verbs:
    - update
  - apiGroups:
    - bgp.cninanny.sap.cc
    resources:
    - bgppeerdiscoveries/status
    verbs:
    - patch
  - apiGroups:
    - topology.cninanny.sap.cc
    resources:
    - labeldiscoveries
    verbs:
    - get
    - list
    - watch
    - create
    - patch
  - apiGroups:
    - topology.cninanny.sap.cc
    resources:
    - labeldiscoveries/finalizers
    verbs:
    - update
  - apiGroups:
    - topology.cninanny.sap.cc
    resources:
    - labeldiscoveries/status
    verbs:
    - patch
- namespace: ''
  when:
  - host-endpoint-interface
  rules:
  - apiGroups:
    - projectcalico.org
    resources:
    - hostendpoints
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - projectcalico.org
    resources:
    - hostendpoints/finalizers
    verbs:
    - update
  - apiGroups:
    - projectcalico.org
    resources:
    - hostendpoints/status
    verbs:
    - patch
crds:
- labeldiscoveries.topology.cninanny.sap.cc
- bgppeerdiscoveries.bgp.cninanny.sap.cc
companions:
- apiVersion: v1
  kind: Namespace
  metadata:
    name: ${namespace}
    labels:
      pod-security.kubernetes.io/enforce: privileged
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: ${service-account-name}
    namespace: ${namespace}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    name: ${service-account-name}
    namespace: ${namespace}
  rules:
  - apiGroups:
    - bgp.cninanny.sap.cc
    resources:
    - bgppeerdiscoveries
    verbs:
    - get
    - create
  - apiGroups:
    - bgp.cninanny.sap.cc
    resources:
    - bgppeerdiscoveries/status
    verbs:
    - patch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: ${service-account-name}
    namespace: ${namespace}
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: ${service-account-name}
  subjects:
  - kind: ServiceAccount
    name: ${service-account-name}
    namespace: ${namespace}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    name: ${service-account-name}-scc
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
    name: ${service-account-name}-scc
    namespace: ${namespace}
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: ${service-account-name}-scc
  subjects:
  - kind: ServiceAccount
    name: ${service-account-name}
    namespace: ${namespace}
