{{/* The host and port that API servers dial, from `webhook.url`, as JSON. */}}
{{- define "wireloom.webhookAddress" -}}
{{- $url := .Values.webhook.url -}}
{{- $form := `^(?i:https)://(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9](?:\.?[-A-Za-z0-9])*\.?)(?::([0-9]{1,5}))?(?:/[-\w~][-\w~.]*)*/*$` -}}
{{- $host := regexReplaceAll $form $url "${1}" | lower -}}
{{- $port := regexReplaceAll $form $url "${2}" | default "443" | atoi -}}
{{- if or (not (regexMatch $form $url)) (lt $port 1) (gt $port 65535) -}}
{{- fail "webhook.url must be https://HOST, and perhaps a port and a path, as in https://hooks.example.com:9443" -}}
{{- end -}}
{{- if has $host (list "0.0.0.0" "[::]") -}}
{{- fail "webhook.url must be the address that API servers dial, and not the one to listen on" -}}
{{- end -}}
{{- dict "host" $host "port" $port | toJson -}}
{{- end -}}

{{/* The name of the role's configuration of either kind, in any cluster. */}}
{{- define "wireloom.webhookConfiguration" -}}
{{- (include "wireloom.settings" . | fromJson).installation }}.wireloom.io
{{- end -}}

{{/* What the schema cannot say of `webhook`. It prints nothing. */}}
{{- define "wireloom.checkWebhook" -}}
{{- $webhook := .Values.webhook -}}
{{- $service := $webhook.service -}}
{{- $settings := include "wireloom.settings" . | fromJson -}}
{{- range $flag, $value := dict "webhook-url" "url" "webhook-bind-address" "port" "webhook-cert-dir" "tlsSecret" -}}
{{- $isGiven := hasKey $settings $flag -}}
{{- range $.Values.env -}}
{{- if eq .name (printf "WIRELOOM_%s" $flag | replace "-" "_" | upper) }}{{ $isGiven = true }}{{ end -}}
{{- end -}}
{{- if $isGiven -}}
{{- fail (printf "the chart sets %s itself: take it out of settings and env, and give webhook.%s" $flag $value) -}}
{{- end -}}
{{- end -}}

{{- if not $webhook.enabled -}}
{{- range list "url" "tlsSecret" -}}
{{- if get $webhook . -}}
{{- fail (printf "webhook.%s would not be used: set webhook.enabled=true, or leave it empty" .) -}}
{{- end -}}
{{- end -}}
{{- else -}}

{{- if not $webhook.url -}}
{{- fail "webhook.enabled needs webhook.url, the https:// address at which the clusters' API servers reach the webhook's Service. They can seldom resolve a Service's name: give a load balancer's address or, for home alone, that of webhook.service.clusterIP" -}}
{{- end -}}
{{- $port := (include "wireloom.webhookAddress" . | fromJson).port | int -}}
{{- if not (include "wireloom.apps" . | fromJsonArray) -}}
{{- fail "webhook.enabled has no handlers to serve: give operators or app.names" -}}
{{- end -}}
{{- if get $settings "read-only" -}}
{{- fail "webhook.enabled cannot go with settings.read-only, under which no handler is served: switch one off" -}}
{{- end -}}
{{- if hasKey (.Values.commands | default dict) "webhook" -}}
{{- fail "commands.webhook has the name of one of the chart's own parts: choose another" -}}
{{- end -}}
{{- if and (eq (toString $webhook.tlsSecret) (printf "%s-webhook" $settings.installation)) (eq (get $settings "lease-namespace") .Release.Namespace) -}}
{{- fail (printf "webhook.tlsSecret cannot be %s, where the role keeps its own keys: give yours another name" $webhook.tlsSecret) -}}
{{- end -}}

{{- range $field, $value := omit $service "type" "annotations" "clusterIP" -}}
{{- $types := ternary (list "LoadBalancer") (list "NodePort" "LoadBalancer") (hasPrefix "loadBalancer" $field) -}}
{{- if and $value (not (has $service.type $types)) -}}
{{- fail (printf "webhook.service.%s needs webhook.service.type=%s" $field (join " or " $types)) -}}
{{- end -}}
{{- end -}}
{{- if and (eq $service.type "NodePort") (not $service.nodePort) (eq $port 443) -}}
{{- fail "webhook.service.type=NodePort needs the node port in webhook.url or, behind a load balancer of yours, in webhook.service.nodePort" -}}
{{- end -}}

{{- /* With the URL, `wireloom rbac` names the configuration even for an APP that has no handler. */ -}}
{{- if and .Values.app.names .Values.rbac.create .Values.app.rbac (kindIs "string" .Values.app.rbac) -}}
{{- $grants := include "wireloom.givenGrants" (list "app.rbac" .Values.app.rbac) -}}
{{- if not (contains (include "wireloom.webhookConfiguration" . | quote) $grants) -}}
{{- fail (printf "app.rbac lacks the webhook's rights: print it again with `wireloom rbac APP --webhook-url %s --installation %s`" $webhook.url $settings.installation) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
