{{- $metrics := .Values.metrics }}
{{- if $metrics.enabled }}
{{- $notes := dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString $metrics.port) }}
{{- $service := dict "annotations" (ternary dict $notes $metrics.serviceMonitor.enabled) }}
{{- include "wireloom.service" (dict "root" . "part" "scheduler" "name" "metrics" "port" $metrics.port "from" $metrics.from "service" $service) }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{- $metadata := include "wireloom.metadata" (list . "metrics") | fromYaml }}
metadata: {{- merge $metadata (dict "labels" $metrics.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "wireloom.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - {port: metrics, honorLabels: true}
{{- end }}
{{- end }}
