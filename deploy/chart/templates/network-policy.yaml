{{- /* Each Service's policy opens its port. Egress is open, since members can be anywhere. */}}
{{- if .Values.networkPolicies }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "wireloom.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "wireloom.selector" (list . "") | nindent 6 }}
  policyTypes: [Ingress]
{{- end }}
