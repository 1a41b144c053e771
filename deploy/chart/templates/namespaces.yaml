{{- if .Values.createNamespaces }}
{{- $wanted := dict }}
{{- range include "wireloom.grants" . | fromJson }}
{{- range . }}
{{- with .namespace }}
{{- $_ := set $wanted . (dict "apiVersion" "v1" "kind" "Namespace" "metadata" (dict "name" .)) }}
{{- end }}
{{- end }}
{{- end }}
{{- range include "wireloom.companions" . | fromJsonArray }}
{{- if eq .kind "Namespace" }}{{ $_ := set $wanted .metadata.name . }}{{ end }}
{{- end }}
{{- /* `helm template` cannot look, and must not claim these. */}}
{{- range omit $wanted .Release.Namespace "default" "kube-system" "kube-public" "kube-node-lease" }}
{{- include "wireloom.kept" (list $ .) }}
{{- end }}
{{- end }}
