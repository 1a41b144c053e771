# Written by deploy/generate.py. Run `make chart` instead of editing it.
defaults:
  installation: ''
  lease-namespace: ''
  problems-heartbeat-namespace: netcon
grants:
- namespace: ''
  rules:
  - apiGroups:
    - ''
    resources:
    - configmaps
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - configmaps/status
    verbs:
    - patch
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
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - pods/exec
    verbs:
    - get
    - create
  - apiGroups:
    - ''
    resources:
    - pods/portforward
    verbs:
    - get
    - create
  - apiGroups:
    - ''
    resources:
    - pods/status
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - secrets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - secrets/status
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - services
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - services/status
    verbs:
    - patch
  - apiGroups:
    - apps
    resources:
    - controllerrevisions
    verbs:
    - get
    - create
    - delete
  - apiGroups:
    - discovery.k8s.io
    resources:
    - endpointslices
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - discovery.k8s.io
    resources:
    - endpointslices/status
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
    - create
    - patch
    - delete
  - apiGroups:
    - kne.srlinux.dev
    resources:
    - srlinuxes
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - kne.srlinux.dev
    resources:
    - srlinuxes/status
    verbs:
    - patch
  - apiGroups:
    - labs.wireloom.io
    resources:
    - labs
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - labs.wireloom.io
    resources:
    - labs/finalizers
    verbs:
    - update
  - apiGroups:
    - labs.wireloom.io
    resources:
    - labs/status
    verbs:
    - patch
  - apiGroups:
    - management.cattle.io
    resources:
    - projects
    verbs:
    - updatepsa
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - problemenvironments
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - problemenvironments/finalizers
    verbs:
    - update
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - problemenvironments/status
    verbs:
    - patch
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - workers
    verbs:
    - get
    - list
    - watch
    - create
    - patch
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - workers/status
    verbs:
    - patch
  - apiGroups:
    - networking.k8s.io
    resources:
    - networkpolicies
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - networking.k8s.io
    resources:
    - networkpolicies/status
    verbs:
    - patch
  - apiGroups:
    - security.openshift.io
    resources:
    - securitycontextconstraints
    resourceNames:
    - privileged
    verbs:
    - use
- namespace: ${problems-heartbeat-namespace}
  rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - get
    - list
    - watch
    - create
    - patch
crds:
- labs.labs.wireloom.io
- workers.netcon.janog.gr.jp
- problemenvironments.netcon.janog.gr.jp
companions: []
