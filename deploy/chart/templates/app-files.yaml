{{- with .Values.app.files }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "wireloom.metadata" (list $ (include "wireloom.filesPart" $)) | nindent 2 }}
immutable: true
data: {{ toJson . }}
{{- end }}
