{{- define "wireloom.roleContainer" -}}
{{- $port := include "wireloom.healthPort" . -}}
{{- $any := ternary "[::]" "" .root.Values.ipv6 -}}
command: [wireloom, {{ .part }}]
args:
  {{- range .apps }}
  - {{ quote . }}
  {{- end }}
  - --health-probe-bind-address={{ $any }}:{{ $port }}
  {{- if include "wireloom.isStaged" .root }}
  - --rollout-configmap={{ .root.Release.Namespace }}/{{ include "wireloom.name" .root }}-rollout
  {{- end }}
  {{- with .revision }}
  - --rollout-revision={{ . }}
  {{- end }}
  {{- if .metrics }}
  - --metrics-bind-address={{ $any }}:{{ .root.Values.metrics.port }}
  {{- end }}
{{- /* The watcher has it for commands that are run in its Pod. In the workers it would make a new revision. */}}
{{- if and .root.Values.webhook.enabled (has .part (list "watcher" "webhook")) }}
env:
  - {name: WIRELOOM_WEBHOOK_URL, value: {{ quote .root.Values.webhook.url }}}
{{- end }}
ports:
  - {name: health, containerPort: {{ $port }}}
  {{- if .metrics }}
  - {name: metrics, containerPort: {{ .root.Values.metrics.port }}}
  {{- end }}
startupProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 90}
livenessProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 10, timeoutSeconds: 5}
readinessProbe: {httpGet: {path: /readyz, port: health}, periodSeconds: 3, timeoutSeconds: 3}
{{- end -}}

{{- $apps := include "wireloom.apps" . | fromJsonArray }}
{{- range $part := list "watcher" "scheduler" (ternary "" "worker" (empty $apps)) | compact }}
{{- $role := dict "root" $ "part" $part "values" (get $.Values $part) "likeRoles" true "onHost" true }}
{{- if eq $part "scheduler" }}
{{- $_ := set $role "metrics" $.Values.metrics.enabled }}
{{- $_ := set $role "generates" (include "wireloom.generatedKeys" $ | fromJsonArray) }}
{{- else }}
{{- $_ := set $role "apps" $apps }}
{{- $_ := set $role "account" (include "wireloom.name" $) }}
{{- $_ := set $role "scaled" (and (eq $part "worker") $.Values.autoscaling.enabled) }}
{{- $_ := set $role "revision" (and (eq $part "worker") (include "wireloom.revision" $)) }}
{{- end }}
{{- include "wireloom.deployment" (set $role "container" (include "wireloom.roleContainer" $role | fromYaml)) }}
{{- include "wireloom.disruptionBudget" (list $ $part) }}
{{- end }}
