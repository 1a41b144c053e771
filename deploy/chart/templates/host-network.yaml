{{- /* OpenShift lets a Pod use the host's network only if its account may use this constraint. */}}
{{- with $spare := include "wireloom.hostAccount" . }}
{{- $metadata := include "wireloom.metadata" (list $ "host-network") }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata | nindent 2 }}
{{- if $.Values.rbac.create }}
{{- $accounts := list $spare (include "wireloom.name" $) }}
{{- if include "wireloom.generatedKeys" $ | fromJsonArray }}
{{- $accounts = append $accounts (include "wireloom.passwordsName" $) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [hostnetwork-v2], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $spare }}}
subjects:
  {{- range $accounts }}
  - {kind: ServiceAccount, name: {{ quote . }}, namespace: {{ quote $.Release.Namespace }}}
  {{- end }}
{{- end }}
{{- end }}
