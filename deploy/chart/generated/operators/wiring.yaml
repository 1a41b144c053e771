# Written by deploy/generate.py. Run `make chart` instead of editing it.
defaults:
  installation: ''
  lease-namespace: ''
  wiring-model-namespace: network-system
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
    - ${wiring-model-namespace}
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
    - apps
    resources:
    - controllerrevisions
    verbs:
    - get
    - create
    - delete
  - apiGroups:
    - inv.nephio.org
    resources:
    - endpoints
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - inv.nephio.org
    resources:
    - endpoints/status
    verbs:
    - patch
  - apiGroups:
    - inv.nephio.org
    resources:
    - links
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - inv.nephio.org
    resources:
    - links/finalizers
    verbs:
    - update
  - apiGroups:
    - inv.nephio.org
    resources:
    - links/status
    verbs:
    - patch
  - apiGroups:
    - inv.nephio.org
    resources:
    - nodes
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - inv.nephio.org
    resources:
    - nodes/finalizers
    verbs:
    - update
  - apiGroups:
    - inv.nephio.org
    resources:
    - nodes/status
    verbs:
    - patch
  - apiGroups:
    - wiring.wireloom.io
    resources:
    - ports
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - wiring.wireloom.io
    resources:
    - ports/status
    verbs:
    - patch
  - apiGroups:
    - wiring.wireloom.io
    resources:
    - vniclaims
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - wiring.wireloom.io
    resources:
    - vniclaims/status
    verbs:
    - patch
- namespace: ${wiring-model-namespace}
  rules:
  - apiGroups:
    - inv.nephio.org
    resources:
    - nodemodels
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - vxlan.resource.nephio.org
    resources:
    - vxlanindexes
    verbs:
    - get
    - list
    - watch
crds:
- links.inv.nephio.org
- vniclaims.wiring.wireloom.io
- ports.wiring.wireloom.io
- endpoints.inv.nephio.org
- nodes.inv.nephio.org
- nodemodels.inv.nephio.org
companions: []
