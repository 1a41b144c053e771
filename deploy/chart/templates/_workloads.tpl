{{/*
A Deployment, from a dict of:
  root, part
  values      the part's own, for `replicas`, `resources`, `pod`, `env`, `volumes` and `volumeMounts`
  container   its command, ports, probes and variables
  likeRoles   it gets Redis, the APP's files, and the shared variables and volumes
  impatient   it starts without waiting for the bundled Redis
  account     a service account's name. Without one it has no token
  generates   it generates the passwords, in an init container that has a token of its own
  onHost      it follows `hostNetwork`
  scaled      an autoscaler has its replicas
  alone       the old Pod ends before the new one starts
  revision    it is that revision of the workers, and Helm keeps it
*/}}
{{- define "wireloom.deployment" -}}
{{- $id := list .root .part -}}
{{- $onHost := and .onHost .root.Values.hostNetwork -}}
{{- $pod := mergeOverwrite (deepCopy .root.Values.pod) (deepCopy (.values.pod | default dict)) -}}
{{- with $pod.securityContext }}{{ $_ := set $pod "securityContext" (include "wireloom.podSecurity" (list $.root .) | fromJson) }}{{ end -}}
{{- include "wireloom.priorityQuota" (list .root .part ($pod.priorityClassName | default "")) }}
---
apiVersion: apps/v1
kind: Deployment
{{- if .revision }}
metadata: {{- include "wireloom.revisionMetadata" (list .root .revision) | nindent 2 }}
{{- else }}
metadata: {{- include "wireloom.metadata" $id | nindent 2 }}
{{- end }}
spec:
  {{- if not .scaled }}
  replicas: {{ dig "replicas" 1 .values }}
  {{- end }}
  {{- if .alone }}
  strategy: {type: Recreate}
  {{- else if $onHost }}
  # A host has its ports only once, so a Pod that is added first might find no place.
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- else }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  {{- end }}
  selector:
    matchLabels: {{- include "wireloom.podSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "wireloom.podSelector" . | fromYaml) (include "wireloom.labels" $id | fromYaml) ($pod.labels | default dict) | toYaml | nindent 8 }}
      {{- $notes := $pod.annotations | default dict }}
      {{- if and .likeRoles .root.Values.redis.url }}
      {{- $_ := set $notes "checksum/redis-url" (sha256sum .root.Values.redis.url | trunc 8) }}
      {{- end }}
      {{- with $notes }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- $spec := include "wireloom.podSpec" . | fromYaml }}
    {{- with $spec.Error }}{{ fail . }}{{ end }}
    {{- range $field, $value := omit $pod "labels" "annotations" }}{{ $_ := set $spec $field $value }}{{ end }}
    {{- if $onHost }}
    {{- $_ := set $spec "hostNetwork" true }}
    {{- range list "not-ready" "network-unavailable" }}
    {{- $toleration := dict "key" (printf "node.kubernetes.io/%s" .) "operator" "Exists" "effect" "NoSchedule" }}
    {{- $_ := set $spec "tolerations" (append ($spec.tolerations | default list) $toleration) }}
    {{- end }}
    {{- end }}
    spec: {{- toYaml $spec | nindent 6 }}
{{- end -}}

{{- define "wireloom.podSpec" -}}
{{- $all := .root.Values -}}
{{- $env := ternary list (include "wireloom.settingsEnv" .root | fromYamlArray) (eq .part "redis") -}}
{{- $given := .values.env | default list -}}
{{- $volumes := list (dict "name" "tmp" "emptyDir" dict) -}}
{{- $mounts := list (dict "name" "tmp" "mountPath" "/tmp") -}}
{{- $common := dict "image" (include "wireloom.image" .root) "imagePullPolicy" $all.image.pullPolicy "securityContext" $all.containerSecurityContext "resources" (.values.resources | default dict) "terminationMessagePolicy" "FallbackToLogsOnError" -}}
{{- $container := merge (dict "name" .part) .container $common -}}
{{- if .likeRoles -}}
{{- $env = concat $env (include "wireloom.redisEnv" .root | fromYamlArray) -}}
{{- $given = concat ($all.env | default list) $given -}}
{{- $volumes = concat $volumes ($all.volumes | default list) -}}
{{- $mounts = concat $mounts ($all.volumeMounts | default list) -}}
{{- if $all.app.files -}}
{{- $files := printf "%s-%s" (include "wireloom.name" .root) (include "wireloom.filesPart" .root) -}}
{{- with .revision }}{{ $files = include "wireloom.workersName" (list $.root .) }}{{ end -}}
{{- $volumes = append $volumes (dict "name" "app" "configMap" (dict "name" $files)) -}}
{{- $mounts = append $mounts (dict "name" "app" "mountPath" "/app" "readOnly" true) -}}
{{- $_ := set $container "workingDir" "/app" -}}
{{- end -}}
{{- end -}}
{{- /* Credential plugins keep caches under HOME. Any user may write to an emptyDir, unless the values mount their own there. */ -}}
{{- if ne .part "redis" -}}
{{- $home := "/home/wireloom" -}}
{{- $env = append $env (dict "name" "HOME" "value" $home) -}}
{{- $taken := list -}}
{{- range concat $mounts (.values.volumeMounts | default list) }}{{ $taken = append $taken (clean .mountPath) }}{{ end -}}
{{- if not (has $home $taken) -}}
{{- $volumes = append $volumes (dict "name" "wireloom-home" "emptyDir" dict) -}}
{{- $mounts = prepend $mounts (dict "name" "wireloom-home" "mountPath" $home) -}}
{{- end -}}
{{- end -}}
{{- /* The user's variables replace ours, since server-side apply refuses a name that comes twice. */ -}}
{{- $env = concat $env ($container.env | default list) -}}
{{- range $one := $given -}}
{{- $others := list -}}
{{- range $env }}{{ if ne .name $one.name }}{{ $others = append $others . }}{{ end }}{{ end -}}
{{- $env = append $others $one -}}
{{- end -}}
{{- $_ := set $container "env" $env -}}
{{- $_ := set $container "volumeMounts" (concat $mounts (.values.volumeMounts | default list)) -}}
{{- $account := .account -}}
{{- $first := list -}}
{{- if .generates -}}
{{- $account = include "wireloom.passwordsName" .root -}}
{{- $first = append $first (include "wireloom.passwordsContainer" .root | fromYaml) -}}
{{- $volumes = append $volumes (include "wireloom.passwordsToken" .root | fromYaml) -}}
{{- end -}}
{{- if and .likeRoles (not .impatient) (include "wireloom.bundlesRedis" .root) -}}
{{- $first = append $first (include "wireloom.waitContainer" .root | fromYaml) -}}
{{- end -}}
{{- with $account | default (and .onHost (include "wireloom.hostAccount" .root)) }}
serviceAccountName: {{ quote . }}
{{- end }}
automountServiceAccountToken: {{ not (empty .account) }}
{{- /* Those variables would begin with WIRELOOM_, and could pass for settings. */}}
enableServiceLinks: {{ and $all.hostNetwork (not (not .likeRoles)) }}
{{- $settings := include "wireloom.settings" .root | fromJson }}
terminationGracePeriodSeconds: {{ get $settings "grace-period" | default 25 | ceil | add 5 }}
{{- with $all.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "wireloom.podSelector" . | nindent 8 }}
{{- with $first }}
initContainers:
  {{- range . }}
  - {{ merge . $common | toJson }}
  {{- end }}
{{- end }}
containers: {{ list $container | toJson }}
volumes: {{ concat $volumes (.values.volumes | default list) | toJson }}
{{- end -}}

{{/*
A role exits if it finds no Redis at its start, and would then wait out the kubelet's back-off.
This container waits for an answer, since a proxy may accept a connection while Redis still waits for its password.
*/}}
{{- define "wireloom.waitContainer" -}}
name: wait-for-redis
command:
  - python
  - -c
  - |
    import socket, sys, time
    for _ in range(100):
        try:
            with socket.create_connection(sys.argv[1:], timeout=2) as redis:
                redis.sendall(b"PING\r\n")
                if not redis.recv(64):
                    raise ConnectionError("the connection was closed")
            sys.exit()
        except OSError as error:
            cause = error
            time.sleep(0.5)
    sys.exit(f"no Redis answers at {':'.join(sys.argv[1:])}: {cause}")
  - {{ include "wireloom.redisHost" . | quote }}
  - {{ quote .Values.redis.port }}
{{- end -}}

{{/* (list $ PART) */}}
{{- define "wireloom.disruptionBudget" -}}
{{- if (first .).Values.disruptionBudgets }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "wireloom.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "wireloom.selector" . | nindent 6 }}
{{- end }}
{{- end -}}

{{/*
A Service for a container's port, and the policy that opens it, from a dict of:
  root, part, port, from
  name         if it is not the part's
  servicePort  if it is not `port`
  service      its annotations, its nodePort, and fields of its spec such as the type
*/}}
{{- define "wireloom.service" -}}
{{- $name := .name | default .part -}}
{{- $service := .service | default dict }}
---
apiVersion: v1
kind: Service
metadata: {{- include "wireloom.metadata" (list .root $name) | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  {{- range $field, $value := omit $service "type" "annotations" "nodePort" }}
  {{- with $value }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector: {{- include "wireloom.selector" (list .root .part) | nindent 4 }}
  ports:
    - {name: {{ quote $name }}, port: {{ .servicePort | default .port }}, targetPort: {{ .port }}{{ with $service.nodePort }}, nodePort: {{ . }}{{ end }}}
{{- if .root.Values.networkPolicies }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "wireloom.metadata" (list .root $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "wireloom.selector" (list .root .part) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ .port }}}]
      {{- with .from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end -}}
