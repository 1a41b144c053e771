{{/* What some platforms ask before they admit a Pod: see docs/platforms.md. */}}

{{/* Not empty on OpenShift. `helm template` knows that only from --api-versions. */}}
{{- define "wireloom.isOpenShift" -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}yes{{ end -}}
{{- end -}}

{{/*
(list $ CONTEXT): a Pod's securityContext, as JSON. OpenShift chooses the user, and refuses the chart's.
Other clusters need the chart's, since Redis's image would run as root.
*/}}
{{- define "wireloom.podSecurity" -}}
{{- $context := deepCopy (last .) -}}
{{- if include "wireloom.isOpenShift" (first .) -}}
{{- range list "runAsUser" "runAsGroup" -}}
{{- if eq (get $context . | toString) "1000" }}{{ $_ := unset $context . }}{{ end -}}
{{- end -}}
{{- end -}}
{{- toJson $context -}}
{{- end -}}

{{/* The account of Pods that have no other, if OpenShift must be told to let them use the host's network. */}}
{{- define "wireloom.hostAccount" -}}
{{- if and .Values.hostNetwork (include "wireloom.isOpenShift" .) }}{{ include "wireloom.name" . }}-host-network{{ end -}}
{{- end -}}

{{/* (list $ PART CLASS): GKE admits a system class only where a quota names it. This one limits nothing. */}}
{{- define "wireloom.priorityQuota" -}}
{{- if hasPrefix "system-" (last .) }}
---
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "wireloom.metadata" (initial .) | nindent 2 }}
spec:
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote (last .) }}]}
{{- end }}
{{- end -}}
