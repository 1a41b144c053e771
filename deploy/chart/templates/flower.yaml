{{- define "wireloom.flowerContainer" -}}
{{- $flower := .Values.flower -}}
command: [wireloom, flower]
args:
  - {{ printf "--address=%s" (include "wireloom.anyAddress" .) | quote }}
  - --port=5555
  - --max-tasks={{ int $flower.maxTasks }}
env:
  - name: CHART_FLOWER_PASSWORD
    valueFrom: {{ include "wireloom.secretKey" (list . $flower.passwordSecret "flower-password") }}
  - {name: WIRELOOM_BASIC_AUTH, value: "{{ $flower.user }}:$(CHART_FLOWER_PASSWORD)"}
ports:
  - {name: http, containerPort: 5555}
startupProbe: {httpGet: {path: /healthcheck, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 90}
livenessProbe: {httpGet: {path: /healthcheck, port: http}, periodSeconds: 10, timeoutSeconds: 10}
readinessProbe: {httpGet: {path: /healthcheck, port: http}, periodSeconds: 5, timeoutSeconds: 5}
{{- end -}}

{{- /* Never on the host's network: it speaks plain HTTP, and nothing waits for it. */}}
{{- if .Values.flower.enabled }}
{{- $container := include "wireloom.flowerContainer" . | fromYaml }}
{{- include "wireloom.deployment" (dict "root" . "part" "flower" "values" .Values.flower "container" $container "likeRoles" true) }}
{{- include "wireloom.service" (merge (dict "root" . "part" "flower" "port" 5555) (pick .Values.flower "service" "from")) }}
{{- end }}
