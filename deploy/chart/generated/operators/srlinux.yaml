# Written by deploy/generate.py. Run `make chart` instead of editing it.
defaults:
  installation: ''
  lease-namespace: ''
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
  - apiGroups:
    - ''
    resources:
    - configmaps
    resourceNames:
    - srlinux-kne-entrypoint
    - srlinux-topomac-script
    - srlinux-variants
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
    - secrets
    verbs:
    - create
  - apiGroups:
    - ''
    resources:
    - secrets
    resourceNames:
    - srlinux-licenses
    verbs:
    - get
    - list
    - watch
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
    - kne.srlinux.dev
    resources:
    - srlinuxes
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - kne.srlinux.dev
    resources:
    - srlinuxes/finalizers
    verbs:
    - update
  - apiGroups:
    - kne.srlinux.dev
    resources:
    - srlinuxes/status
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
crds:
- srlinuxes.kne.srlinux.dev
companions: []
