{{- with $revision := include "wireloom.revision" . }}
{{- $metadata := include "wireloom.metadata" (list $ "rollout") }}
{{- $name := printf "%s-rollout" (include "wireloom.name" $) | quote }}
{{- /* A watcher makes this the owner of the kept Deployments, so that they go when Helm deletes it. */}}
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data:
  workers: {{ include "wireloom.workersName" (list $ "") | quote }}
  revision: {{ quote $revision }}
{{- /* The other Pods mount a ConfigMap that Helm replaces, so these files can go with their workers. */}}
{{- with $.Values.app.files }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "wireloom.revisionMetadata" (list $ $revision) | nindent 2 }}
immutable: true
data: {{ toJson . }}
{{- end }}
{{- if $.Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, patch, delete]}
  {{- if $.Values.app.files }}
  {{- /* Some clusters let only those set an object's owner who may also delete it. */}}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "wireloom.workersName" (list $ $revision) | quote }}], verbs: [patch, delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "wireloom.name" $ | quote }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
