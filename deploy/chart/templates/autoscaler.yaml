{{- with .Values.autoscaling }}
{{- if .enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "wireloom.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "wireloom.workersName" (list $ (include "wireloom.revision" $)) }}}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    - type: External
      external:
        metric:
          name: {{ quote .metric }}
          {{- $ours := pick (include "wireloom.settings" $ | fromJson) "installation" }}
          selector: {matchLabels: {{ .matchLabels | default $ours | toJson }}}
        target: {type: AverageValue, averageValue: {{ int .keysPerWorker | quote }}}
  {{- with .behavior }}
  behavior: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
