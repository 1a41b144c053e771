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
    - ${problems-heartbeat-namespace}
    verbs:
    - get
  - apiGroups:
    - apps
    resources:
    - controllerrevisions
    verbs:
    - get
    - create
    - delete
  - apiGroups:
    - labs.wireloom.io
    resources:
    - labs
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - problemenvironments
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - problemenvironments/status
    verbs:
    - patch
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - problems
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - problems/finalizers
    verbs:
    - update
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - problems/status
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
    - patch
  - apiGroups:
    - netcon.janog.gr.jp
    resources:
    - workers/status
    verbs:
    - patch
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
crds:
- problems.netcon.janog.gr.jp
- problemenvironments.netcon.janog.gr.jp
- workers.netcon.janog.gr.jp
companions: []
