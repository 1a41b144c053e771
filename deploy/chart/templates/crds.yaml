{{- /* Not in crds/, which Helm can neither choose from nor upgrade. */}}
{{- if .Values.installCRDs }}
{{- $wanted := dict }}
{{- range include "wireloom.operators" . | fromJsonArray }}
{{- range .crds }}{{ $_ := set $wanted . ($.Files.Get (printf "generated/crds/%s.yaml" .) | fromYaml) }}{{ end }}
{{- end }}
{{- range include "wireloom.documents" (list "app.crds" (.Values.app.crds | default "")) | fromJsonArray }}
{{- if ne .kind "CustomResourceDefinition" }}{{ fail (printf "app.crds has a %s: give only CRDs" .kind) }}{{ end }}
{{- $_ := set $wanted .metadata.name . }}
{{- end }}
{{- range $wanted }}{{ include "wireloom.kept" (list $ .) }}{{ end }}
{{- end }}
