{{- $stored := (lookup "v1" "Secret" .Release.Namespace (include "wireloom.name" .)).data | default dict }}
{{- $data := dict }}
{{- $wanted := dict
  "redis-password" (and (include "wireloom.bundlesRedis" .) (not .Values.redis.passwordSecret.name))
  "flower-password" (and .Values.flower.enabled (not .Values.flower.passwordSecret.name)) }}
{{- range $key, $isWanted := $wanted }}
{{- if $isWanted }}{{ $_ := set $data $key (get $stored $key | default (randAlphaNum 32 | b64enc)) }}{{ end }}
{{- end }}
{{- with .Values.redis.url }}{{ $_ := set $data "redis-url" (b64enc .) }}{{ end }}
{{- if $data }}
apiVersion: v1
kind: Secret
metadata: {{- include "wireloom.metadata" (list . "") | nindent 2 }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
