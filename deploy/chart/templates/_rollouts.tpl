{{/*
With stages, each revision of the workers has a Deployment of its own, which Helm keeps when it renders the next.
A watcher deletes it once it gets no keys: see wireloom/installation/rollouts/deployments.py.
*/}}

{{/* Not empty if upgrades are staged. A read-only installation has no rollouts, and would retire no workers. */}}
{{- define "wireloom.isStaged" -}}
{{- $settings := include "wireloom.settings" . | fromJson -}}
{{- $apps := include "wireloom.apps" . | fromJsonArray -}}
{{- if and $apps (get $settings "rollout-stage") (not (get $settings "read-only")) }}yes{{ end -}}
{{- end -}}

{{/*
The name of the workers' revision, if upgrades are staged. It is a digest of their Pod, which names their files.

The way to Redis is left out, since workers that kept the old way could serve no cluster. So are the stages,
which say how a revision spreads and not what it does. A change to either replaces the Pods in place.
*/}}
{{- define "wireloom.revision" -}}
{{- if include "wireloom.isStaged" . -}}
{{- $role := dict "root" . "part" "worker" "values" .Values.worker "likeRoles" true -}}
{{- $_ := set $role "apps" (include "wireloom.apps" . | fromJsonArray) -}}
{{- $_ := set $role "container" (include "wireloom.roleContainer" $role | fromYaml) -}}
{{- $spec := omit (include "wireloom.podSpec" $role | fromYaml) "initContainers" -}}
{{- $container := first $spec.containers -}}
{{- $ignored := list "WIRELOOM_REDIS" "CHART_REDIS_PASSWORD" "WIRELOOM_ROLLOUT_STAGE" "WIRELOOM_ROLLOUT_BAKE" -}}
{{- $env := list -}}
{{- range $container.env }}{{ if not (has .name $ignored) }}{{ $env = append $env . }}{{ end }}{{ end -}}
{{- $_ := set $container "env" $env -}}
{{- list $spec .Values.pod .Values.worker.pod .Values.hostNetwork | toJson | sha256sum | trunc 10 -}}
{{- end -}}
{{- end -}}

{{/* How many ports, from `worker.healthPort` on, the revisions choose from on the host's network. */}}
{{- define "wireloom.revisionPorts" }}100{{ end -}}

{{/* From the dict that "wireloom.deployment" takes. Two revisions on one host's network cannot have the same port. */}}
{{- define "wireloom.healthPort" -}}
{{- $offset := 0 -}}
{{- if and .revision .root.Values.hostNetwork -}}
{{- $offset = mod (printf "0x%s" .revision | int64) (include "wireloom.revisionPorts" .) -}}
{{- end -}}
{{- add .values.healthPort $offset -}}
{{- end -}}

{{/* From the same dict: the labels that tell its Pods from all others. */}}
{{- define "wireloom.podSelector" -}}
{{ include "wireloom.selector" (list .root .part) }}
{{- with .revision }}
wireloom.io/revision: {{ quote . }}
{{- end }}
{{- end -}}

{{/* (list $ REVISION): the name of its Deployment, and of the ConfigMap of its files. */}}
{{- define "wireloom.workersName" -}}
{{- list (include "wireloom.name" (first .)) "worker" (last .) | compact | join "-" -}}
{{- end -}}

{{/* (list $ REVISION): the metadata of those two. Each tool has its own mark for what it must not prune. */}}
{{- define "wireloom.revisionMetadata" -}}
name: {{ include "wireloom.workersName" . | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "wireloom.labels" (list (first .) "worker") | nindent 2 }}
  wireloom.io/revision: {{ last . | quote }}
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Prune=false
  argocd.argoproj.io/compare-options: IgnoreExtraneous
  kustomize.toolkit.fluxcd.io/prune: disabled
{{- end -}}
