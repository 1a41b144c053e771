{{- range $part, $grants := include "wireloom.grants" . | fromJson }}
{{- $metadata := include "wireloom.metadata" (list $ $part) | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
  {{- with and (not $part) $.Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if $.Values.rbac.create }}
{{- $places := dict }}
{{- range $grants }}
{{- $place := .namespace | default "" }}
{{- $_ := set $places $place (concat (get $places $place | default list) .rules | uniq) }}
{{- end }}
{{- range $place, $rules := $places }}
{{- $kind := ternary "ClusterRole" "Role" (empty $place) }}
{{- /* Releases of one name in two namespaces must not meet. */}}
{{- $name := printf "%s:%s" $.Release.Namespace $metadata.name }}
{{- $role := dict "name" $name "labels" $metadata.labels }}
{{- with $place }}{{ $_ := set $role "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $role | nindent 2 }}
rules:
  {{- range $rules }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $role | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $metadata.name }}, namespace: {{ quote $metadata.namespace }}}
{{- /* The same rules in a form that outlasts the namespace's deletion, for removing our finalizers there. */}}
{{- if and $place (not $part) (ne $place $.Release.Namespace) (contains "-home-clean-up\"" (toJson $rules)) }}
{{- $binding := printf "%s-home-clean-up" (include "wireloom.settings" $ | fromJson).installation }}
{{- $lasting := printf "%s:clean-up:%s" $name $place }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- toYaml (dict "name" $lasting "labels" $metadata.labels) | nindent 2 }}
rules:
  {{- range $rules }}
  - {{ toJson . }}
  {{- end }}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: [{{ quote $binding }}], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml (dict "name" $binding "namespace" $place "labels" $metadata.labels) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $lasting }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $metadata.name }}, namespace: {{ quote $metadata.namespace }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
