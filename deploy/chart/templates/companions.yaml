{{- /* What `wireloom wiring manifests` and `wireloom bgp manifests` print. */}}
{{- range include "wireloom.companions" . | fromJsonArray }}
{{- if eq .kind "DaemonSet" }}
{{- $agent := $.Values.wiringAgent }}
{{- $pod := .spec.template.spec }}
{{- $container := first $pod.containers }}
{{- $_ := set $pod "nodeSelector" (merge $pod.nodeSelector ($agent.nodeSelector | default dict)) }}
{{- range $.Values.image.pullSecrets }}
{{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}
{{- $_ := set $pod "enableServiceLinks" false }}
{{- $_ := set $container "imagePullPolicy" $.Values.image.pullPolicy }}
{{- $_ := set $container "resources" ($agent.resources | default dict) }}
{{- with $agent.underlay }}{{ $_ := set $container "args" (append $container.args (printf "--underlay=%s" .)) }}{{ end }}
{{- end }}
{{- if and (eq .kind "ServiceAccount") $.Values.image.pullSecrets }}
{{- $account := set . "imagePullSecrets" list }}
{{- range $.Values.image.pullSecrets }}
{{- $_ := set $account "imagePullSecrets" (append $account.imagePullSecrets (dict "name" .)) }}
{{- end }}
{{- end }}
{{- if ne .kind "Namespace" }}
{{- $_ := set .metadata "labels" (include "wireloom.labels" (list $ "") | fromYaml) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
