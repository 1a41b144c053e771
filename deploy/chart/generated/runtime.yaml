# Written by deploy/generate.py. Run `make chart` instead of editing it.
defaults:
  installation: ''
  lease-namespace: ''
  secret-namespace:
  - wireloom
  secret-finalizer: true
  clustername-configmap: true
grants:
- namespace: ''
  rules:
  - apiGroups:
    - ''
    resources:
    - namespaces
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - services
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - discovery.k8s.io
    resources:
    - endpointslices
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - inv.nephio.org
    resources:
    - endpoints
    verbs:
    - get
    - list
    - watch
- namespace: ${lease-namespace}
  rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - list
    - create
    - patch
    - delete
- namespace: ${secret-namespace}
  rules:
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - get
    - create
  - apiGroups:
    - ''
    resources:
    - secrets
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - cluster.x-k8s.io
    resources:
    - clusters
    verbs:
    - list
    - watch
- namespace: ${secret-namespace}
  when:
  - secret-finalizer
  - clustername-configmap
  rules:
  - apiGroups:
    - ''
    resources:
    - secrets
    verbs:
    - get
    - list
    - watch
    - patch
- namespace: ${secret-namespace}
  when:
  - secret-finalizer
  rules:
  - apiGroups:
    - rbac.authorization.k8s.io
    resources:
    - rolebindings
    resourceNames:
    - ${installation}-home-clean-up
    verbs:
    - get
separators:
  max-deletes: ','
  rollout-stage: |2+

  only-namespace: ','
  only-cluster: ','
  secret-namespace: ','
  clusterprofile-namespace: ','
  allow-exec: |2+

  shared-cache: |2+

...
