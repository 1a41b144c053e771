{{- define "wireloom.redisContainer" -}}
{{- $redis := .Values.redis -}}
image: {{ quote $redis.image }}
imagePullPolicy: IfNotPresent
# It saves nothing, since all that it holds is rebuilt from the clusters. The password is kept off the command line.
command:
  - sh
  - -ec
  - |
    case $REDISCLI_AUTH in ""|*[!-._~A-Za-z0-9]*)
        echo "Redis's password goes into a URL: use letters and digits only" >&2; exit 1
    esac
    echo "requirepass $REDISCLI_AUTH" >/tmp/redis.conf
    exec redis-server /tmp/redis.conf --dir /tmp --save "" --port {{ $redis.port }} \
        --maxmemory {{ $redis.maxmemory }} --maxmemory-policy noeviction
env:
  - name: REDISCLI_AUTH
    valueFrom: {{ include "wireloom.secretKey" (list . $redis.passwordSecret "redis-password") }}
ports:
  - {name: redis, containerPort: {{ $redis.port }}}
livenessProbe: {tcpSocket: {port: redis}, periodSeconds: 10, timeoutSeconds: 5}
readinessProbe:
  exec: {command: [redis-cli, -e, -p, {{ quote $redis.port }}, ping]}
  periodSeconds: 3
  timeoutSeconds: 3
  failureThreshold: 10
{{- end -}}

{{- /* It has no disruption budget, which for a single Pod could only block a drain. */}}
{{- if include "wireloom.bundlesRedis" . }}
{{- $container := include "wireloom.redisContainer" . | fromYaml }}
{{- include "wireloom.deployment" (dict "root" . "part" "redis" "values" .Values.redis "container" $container "onHost" true "alone" true) }}
{{- $clients := ternary (list "webhook") list .Values.webhook.enabled }}
{{- range $part, $command := .Values.commands }}{{ if $command.likeRoles }}{{ $clients = append $clients $part }}{{ end }}{{ end }}
{{- $from := list }}
{{- range concat (list "watcher" "scheduler" "worker" "flower") $clients }}
{{- $from = append $from (dict "podSelector" (dict "matchLabels" (include "wireloom.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- /* Where policies do apply to the host's network, its Pods have no labels to be known by. */}}
{{- include "wireloom.service" (dict "root" . "part" "redis" "port" .Values.redis.port "from" (ternary list $from .Values.hostNetwork)) }}
{{- end }}
