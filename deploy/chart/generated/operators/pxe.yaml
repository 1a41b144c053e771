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
    - namespaces
    resourceNames:
    - ${pxe-namespace}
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
    - patch
  - apiGroups:
    - dsds.edge.ncr.com
    resources:
    - pxes/finalizers
    verbs:
    - update
  - apiGroups:
    - dsds.edge.ncr.com
    resources:
    - pxes/status
    verbs:
    - patch
- namespace: default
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
    - apps
    resources:
    - controllerrevisions
    verbs:
    - get
    - create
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
    - watch
  - apiGroups:
    - ''
    resources:
    - configmaps
    resourceNames:
    - ipxe-files
    - static-file-server-config
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - configmaps
    resourceNames:
    - static-file-server-configmap
    verbs:
    - delete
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
    - secrets
    verbs:
    - get
    - list
    - watch
    - create
  - apiGroups:
    - ''
    resources:
    - secrets
    resourceNames:
    - ipxe-files
    verbs:
    - patch
  - apiGroups:
    - apps
    resources:
    - deployments
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - deployments
    resourceNames:
    - dnsmasq-controller
    - static-file-server
    verbs:
    - patch
  - apiGroups:
    - apps
    resources:
    - deployments
    resourceNames:
    - static-file-server-deployment
    verbs:
    - delete
  - apiGroups:
    - dnsmasq.kvaps.cf
    resources:
    - dhcphosts
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - dnsmasq.kvaps.cf
    resources:
    - dhcpoptions
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - dnsmasq.kvaps.cf
    resources:
    - dnsmasqoptions
    verbs:
    - get
    - list
    - watch
    - create
  - apiGroups:
    - dnsmasq.kvaps.cf
    resources:
    - dnsmasqoptions
    resourceNames:
    - pxe-boot
    verbs:
    - patch
    - delete
crds:
- pxes.dsds.edge.ncr.com
- dhcphosts.dnsmasq.kvaps.cf
- dhcpoptions.dnsmasq.kvaps.cf
- ienodes.dsds.edge.ncr.com
- dnsmasqoptions.dnsmasq.kvaps.cf
- dnshosts.dnsmasq.kvaps.cf
companions: []
