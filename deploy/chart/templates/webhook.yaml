{{- include "wireloom.checkWebhook" . }}
{{- if .Values.webhook.enabled }}
{{- $webhook := deepCopy .Values.webhook }}
{{- /* It answers without Redis, and writes are refused while no replica runs. So it does not wait for Redis. */}}
{{- $role := dict "root" . "part" "webhook" "values" $webhook "likeRoles" true "onHost" true "impatient" true }}
{{- $_ := set $role "apps" (include "wireloom.apps" . | fromJsonArray) }}
{{- $_ := set $role "account" (include "wireloom.name" .) }}
{{- $container := include "wireloom.roleContainer" $role | fromYaml }}
{{- $args := append $container.args (printf "--webhook-bind-address=%s:%d" (ternary "[::]" "" .Values.ipv6) (int $webhook.port)) }}
{{- with $webhook.tlsSecret }}
{{- $folder := "/var/run/secrets/wireloom.io/webhook" }}
{{- $args = append $args (printf "--webhook-cert-dir=%s" $folder) }}
{{- $_ := set $webhook "volumes" (list (dict "name" "wireloom-webhook-tls" "secret" (dict "secretName" .))) }}
{{- $_ := set $webhook "volumeMounts" (list (dict "name" "wireloom-webhook-tls" "mountPath" $folder "readOnly" true)) }}
{{- end }}
{{- $_ := set $container "args" $args }}
{{- $_ := set $container "ports" (append $container.ports (dict "name" "webhook" "containerPort" $webhook.port)) }}
{{- include "wireloom.deployment" (set $role "container" $container) }}
{{- include "wireloom.disruptionBudget" (list . "webhook") }}

{{- $port := (include "wireloom.webhookAddress" . | fromJson).port | int }}
{{- $service := $webhook.service }}
{{- if eq $service.type "NodePort" }}{{ $_ := set $service "nodePort" ($service.nodePort | default $port) }}{{ end }}
{{- include "wireloom.service" (dict "root" . "part" "webhook" "port" $webhook.port "servicePort" $port "service" $service "from" $webhook.from) }}
{{- end }}
