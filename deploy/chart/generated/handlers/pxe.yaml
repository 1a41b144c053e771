# Written by deploy/generate.py. Run `make chart` instead of editing it.
defaults:
  installation: ''
  lease-namespace: ''
  pxe-namespace: pxe
grants:
- namespace: ''
  rules:
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - mutatingwebhookconfigurations
    resourceNames:
    - ${installation}.wireloom.io
    verbs:
    - get
    - delete
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - validatingwebhookconfigurations
    resourceNames:
    - ${installation}.wireloom.io
    verbs:
    - get
    - create
    - patch
    - delete
  - apiGroups:
    - dsds.edge.ncr.com
    resources:
    - ienodes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - dsds.edge.ncr.com
    resources:
    - pxes
    verbs:
    - get
    - list
    - watch
- namespace: ${lease-namespace}
  rules:
  - apiGroups:
    - ''
    resources:
    - secrets
    resourceNames:
    - ${installation}-webhook
    verbs:
    - get
    - create
    - patch
    - delete
- namespace: ${pxe-namespace}
  rules:
  - apiGroups:
    - ''
    resources:
    - configmaps
    verbs:
    - get
    - list
  - apiGroups:
    - dnsmasq.kvaps.cf
    resources:
    - dhcphosts
    verbs:
    - get
    - list
    - watch
