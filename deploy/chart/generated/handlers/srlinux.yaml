# Written by deploy/generate.py. Run `make chart` instead of editing it.
defaults:
  installation: ''
  lease-namespace: ''
grants:
- namespace: ''
  rules:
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
    - kne.srlinux.dev
    resources:
    - srlinuxes
    verbs:
    - get
    - list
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
