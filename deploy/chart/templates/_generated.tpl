{{/* Reading the files in generated/, and the manifests that users give as text. All give JSON. */}}

{{/* (list DATA VALUES): the data, with each ${name} replaced. */}}
{{- define "wireloom.filled" -}}
{{- $text := toJson (first .) -}}
{{- range $name, $value := last . -}}
{{- $text = replace (printf "${%s}" $name) (toString $value) $text -}}
{{- end -}}
{{- $text -}}
{{- end -}}

{{/* (list FILE SETTINGS): a generated file under those settings, without the grants that are switched off. */}}
{{- define "wireloom.under" -}}
{{- $file := first . | fromYaml -}}
{{- $values := dict -}}
{{- range $flag, $default := $file.defaults -}}
{{- $_ := set $values $flag (ternary (get (last $) $flag) $default (hasKey (last $) $flag)) -}}
{{- end -}}
{{- $grants := list -}}
{{- range $file.grants -}}
{{- $wanted := empty .when -}}
{{- range .when }}{{ if get $values . }}{{ $wanted = true }}{{ end }}{{ end -}}
{{- if $wanted }}{{ $grants = append $grants . }}{{ end -}}
{{- end -}}
{{- include "wireloom.filled" (list (set $file "grants" $grants) $values) -}}
{{- end -}}

{{/* The files of the chosen operators. */}}
{{- define "wireloom.operators" -}}
{{- $settings := include "wireloom.settings" . | fromJson -}}
{{- $files := list -}}
{{- range .Values.operators -}}
{{- $text := $.Files.Get (printf "generated/operators/%s.yaml" .) -}}
{{- $files = append $files (include "wireloom.under" (list $text $settings) | fromJson) -}}
{{- end -}}
{{- toJson $files -}}
{{- end -}}

{{/* (list VALUE'S_NAME TEXT): the documents in it. */}}
{{- define "wireloom.documents" -}}
{{- $documents := list -}}
{{- range regexSplit "(?m)^---[ \\t\\r]*(#.*)?$" (last .) -1 -}}
{{- $document := fromYaml . -}}
{{- if and $document (not (and $document.kind $document.metadata)) -}}
{{- fail (printf "%s must hold Kubernetes manifests, not a file's name: use --set-file %s=FILE" (first $) (first $)) -}}
{{- end -}}
{{- if $document }}{{ $documents = append $documents $document }}{{ end -}}
{{- end -}}
{{- toJson $documents -}}
{{- end -}}

{{/* (list VALUE'S_NAME VALUE): a list of {namespace, rules}, from such a list or from printed roles. */}}
{{- define "wireloom.givenGrants" -}}
{{- $grants := last . | default list -}}
{{- if kindIs "string" $grants -}}
{{- $grants = list -}}
{{- range include "wireloom.documents" . | fromJsonArray -}}
{{- if dig "metadata" "labels" "wireloom.io/bound-in" "" . -}}
{{- /* It repeats a Role, and must not be bound everywhere. rbac.yaml makes it again from that Role. */ -}}
{{- else if eq .kind "ClusterRole" -}}
{{- $grants = append $grants (dict "rules" .rules) -}}
{{- else if eq .kind "Role" -}}
{{- $namespace := required (printf "%s has a Role with no namespace" (first $)) .metadata.namespace -}}
{{- $grants = append $grants (dict "namespace" $namespace "rules" .rules) -}}
{{- end -}}
{{- end -}}
{{- if not $grants }}{{ fail (printf "%s has no Role or ClusterRole" (first .)) }}{{ end -}}
{{- end -}}
{{- toJson $grants -}}
{{- end -}}

{{/* The grants of each account that has any, by part. The roles' is "". */}}
{{- define "wireloom.grants" -}}
{{- $settings := include "wireloom.settings" . | fromJson -}}
{{- $grants := include "wireloom.givenGrants" (list "app.rbac" .Values.app.rbac) | fromJsonArray -}}
{{- $namespaces := get $settings "secret-namespace" -}}
{{- range ternary (list "") $namespaces (has "*" $namespaces) -}}
{{- $one := set (deepCopy $settings) "secret-namespace" . -}}
{{- $runtime := include "wireloom.under" (list ($.Files.Get "generated/runtime.yaml") $one) | fromJson -}}
{{- $grants = concat $grants $runtime.grants -}}
{{- end -}}
{{- if get $settings "clusterprofile-provider-file" -}}
{{- $namespaces = get $settings "clusterprofile-namespace" | default $namespaces -}}
{{- range ternary (list "") $namespaces (has "*" $namespaces) -}}
{{- $one := dict "clusterprofile-namespace" . -}}
{{- $profiles := include "wireloom.under" (list ($.Files.Get "generated/profiles.yaml") $one) | fromJson -}}
{{- $grants = concat $grants $profiles.grants -}}
{{- end -}}
{{- end -}}
{{- range include "wireloom.operators" . | fromJsonArray }}{{ $grants = concat $grants .grants }}{{ end -}}
{{- if .Values.webhook.enabled -}}
{{- $files := list "webhook" -}}
{{- range .Values.operators }}{{ $files = append $files (printf "handlers/%s" .) }}{{ end -}}
{{- range $files -}}
{{- $file := include "wireloom.under" (list ($.Files.Get (printf "generated/%s.yaml" .)) $settings) | fromJson -}}
{{- $grants = concat $grants $file.grants -}}
{{- end -}}
{{- end -}}
{{- $accounts := dict "" $grants -}}
{{- range $part, $command := .Values.commands -}}
{{- if $command.rbac -}}
{{- $given := list (printf "commands.%s.rbac" $part) $command.rbac -}}
{{- $_ := set $accounts $part (include "wireloom.givenGrants" $given | fromJsonArray) -}}
{{- end -}}
{{- end -}}
{{- toJson $accounts -}}
{{- end -}}

{{/* The manifests of the wiring agent, if it is wanted, and the operators' companions. */}}
{{- define "wireloom.companions" -}}
{{- $manifests := list -}}
{{- range include "wireloom.operators" . | fromJsonArray }}{{ $manifests = concat $manifests .companions }}{{ end -}}
{{- $agent := .Values.wiringAgent -}}
{{- if or $agent.enabled (and (kindIs "invalid" $agent.enabled) (has "wiring" .Values.operators)) -}}
{{- $values := dict "namespace" $agent.namespace "image" (include "wireloom.image" .) "socket-folder" (dir $agent.runtimeSocket) "socket-name" (base $agent.runtimeSocket) -}}
{{- $file := .Files.Get "generated/wiring-agent.yaml" | fromYaml -}}
{{- $manifests = concat $manifests (include "wireloom.filled" (list $file.manifests $values) | fromJsonArray) -}}
{{- end -}}
{{- toJson $manifests -}}
{{- end -}}

{{/* (list $ OBJECT): not empty if Helm made that live object for this release. */}}
{{- define "wireloom.isOurs" -}}
{{- $release := (first .).Release -}}
{{- $notes := dig "metadata" "annotations" dict (last .) -}}
{{- $owner := list (get $notes "meta.helm.sh/release-namespace") (get $notes "meta.helm.sh/release-name") -}}
{{- if deepEqual $owner (list $release.Namespace $release.Name) }}yes{{ end -}}
{{- end -}}

{{/* (list $ MANIFEST): a cluster-wide object that outlives the release. Nothing if it is someone else's. */}}
{{- define "wireloom.kept" -}}
{{- $wanted := last . -}}
{{- $found := lookup $wanted.apiVersion $wanted.kind "" $wanted.metadata.name -}}
{{- /* A tool that pruned a CRD or a namespace would delete every object of it, and each tool has its own mark. */ -}}
{{- $keep := dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled" -}}
{{- if or (not $found) (include "wireloom.isOurs" (list (first .) $found)) }}
---
{{ merge $wanted (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end -}}
