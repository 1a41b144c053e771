{{- define "wireloom.commandContainer" -}}
command: [wireloom]
args: {{ toJson .args }}
{{- if .port }}
{{- $check := ternary "tcpSocket: {port: main}" (printf "httpGet: {path: %s, port: main}" (quote .healthPath)) (empty .healthPath) }}
ports:
  - {name: main, containerPort: {{ .port }}}
startupProbe: { {{ $check }}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 90}
livenessProbe: { {{ $check }}, periodSeconds: 10, timeoutSeconds: 5}
readinessProbe: { {{ $check }}, periodSeconds: 5, timeoutSeconds: 5}
{{- end }}
{{- end -}}

{{- $name := include "wireloom.name" . }}
{{- range $part, $command := .Values.commands }}
{{- $account := "" }}
{{- if .likeRoles }}{{ $account = $name }}{{ else if .rbac }}{{ $account = printf "%s-%s" $name $part }}{{ end }}
{{- $container := include "wireloom.commandContainer" . | fromYaml }}
{{- include "wireloom.deployment" (dict "root" $ "part" $part "values" . "container" $container "account" $account "likeRoles" .likeRoles) }}
{{- include "wireloom.disruptionBudget" (list $ $part) }}
{{- if .port }}
{{- include "wireloom.service" (merge (dict "root" $ "part" $part) (pick . "port" "servicePort" "service" "from")) }}
{{- end }}
{{- end }}
