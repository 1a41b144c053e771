{{/* At most 40 characters, which leaves room for a part's name in a Service's. */}}
{{- define "wireloom.name" -}}
{{- $name := ternary .Release.Name (printf "%s-wireloom" .Release.Name) (contains "wireloom" .Release.Name) -}}
{{- $name = $name | replace "." "-" -}}
{{- if gt (len $name) 40 -}}
{{- $name = printf "%s-%s" (trunc 33 $name | trimAll "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- .Values.fullnameOverride | default $name -}}
{{- end -}}

{{- define "wireloom.imageTag" -}}
{{- .Values.image.tag | default .Chart.AppVersion -}}
{{- end -}}

{{- define "wireloom.image" -}}
{{- .Values.image.repository }}:{{ include "wireloom.imageTag" . -}}
{{- end -}}

{{/* The rest take (list $ PART). With no PART they stand for the whole release. */}}
{{- define "wireloom.selector" -}}
app.kubernetes.io/name: wireloom
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ quote . }}
{{- end }}
{{- end -}}

{{- define "wireloom.labels" -}}
{{ include "wireloom.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{- define "wireloom.metadata" -}}
name: {{ list (include "wireloom.name" (first .)) (last .) | compact | join "-" | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "wireloom.labels" . | nindent 2 }}
{{- end -}}
