# Written by deploy/generate.py. Run `make chart` instead of editing it.
defaults:
  installation: ''
  lease-namespace: ''
  clusterprofile-namespace: []
grants:
- namespace: ${clusterprofile-namespace}
  rules:
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - get
    - create
  - apiGroups:
    - multicluster.x-k8s.io
    resources:
    - clusterprofiles
    verbs:
    - get
    - list
    - watch
