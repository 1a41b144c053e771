{{- /* What the schema cannot say. */}}
{{- $apps := include "wireloom.apps" . | fromJsonArray }}
{{- with .Values }}
{{- if and .redis.url .redis.urlSecret.name }}
{{- fail "redis.url and redis.urlSecret both name a Redis: give one" }}
{{- end }}
{{- if and .redis.url (not (regexMatch "^(rediss?(\\+sentinel)?|unix)://" .redis.url)) }}
{{- /* The schema would quote it, with its password. */}}
{{- fail "redis.url is not a Redis URL: write redis://:PASSWORD@HOST:PORT/DB" }}
{{- end }}
{{- if and .redis.passwordSecret.name (not (include "wireloom.bundlesRedis" $)) }}
{{- fail "redis.passwordSecret is for the bundled Redis: put an external one's password in its URL" }}
{{- end }}
{{- if and .app.files (not .app.names) }}
{{- fail (printf "app.files would not be run: name the APP, as in app.names={%s}" (keys .app.files | sortAlpha | first)) }}
{{- end }}
{{- range .app.names }}
{{- $file := splitList ":" . | first }}
{{- if and $.Values.app.files (hasSuffix ".py" $file) (not (contains "/" $file)) (not (hasKey $.Values.app.files $file)) }}
{{- fail (printf "app.names has %s, which is not in app.files (%s)" . (keys $.Values.app.files | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- if and .app.names .rbac.create (not .app.rbac) }}
{{- fail "app.names needs permissions: save what `wireloom rbac APP` prints, and give --set-file app.rbac=FILE" }}
{{- end }}
{{- if and .autoscaling.enabled (not $apps) }}
{{- fail "autoscaling.enabled has no workers to scale: give operators or app.names" }}
{{- end }}
{{- if and .autoscaling.enabled (not .metrics.enabled) }}
{{- fail "autoscaling.enabled needs metrics.enabled" }}
{{- end }}
{{- if gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas cannot be above autoscaling.maxReplicas" }}
{{- end }}
{{- $ports := list .scheduler.healthPort .metrics.port }}
{{- if .hostNetwork }}{{ $ports = concat $ports (list .watcher.healthPort .worker.healthPort .redis.port) }}{{ end }}
{{- if .webhook.enabled }}
{{- $own := list .webhook.port .webhook.healthPort }}
{{- if or (eq (int .webhook.port) (int .webhook.healthPort)) (and .hostNetwork (has (toString .webhook.port) (toStrings $ports))) }}
{{- fail "webhook.port is used twice: it must differ from webhook.healthPort and, with hostNetwork, from every other port" }}
{{- end }}
{{- if .hostNetwork }}{{ $ports = concat $ports $own }}{{ end }}
{{- end }}
{{- if ne (len $ports) (toStrings $ports | uniq | len) }}
{{- fail "a port is used twice: metrics.port, redis.port and each healthPort must differ" }}
{{- end }}
{{- if and .hostNetwork (include "wireloom.isStaged" $) }}
{{- $first := int .worker.healthPort }}
{{- $last := add $first (include "wireloom.revisionPorts" $) -1 }}
{{- range without $ports .worker.healthPort | concat (list 65536) }}
{{- if and (ge (int .) $first) (le (int .) $last) }}
{{- fail (printf "with hostNetwork and stages, the workers take the ports %d to %d, which cannot include %d: change worker.healthPort" $first $last (int .)) }}
{{- end }}
{{- end }}
{{- end }}
{{- range .env }}
{{- if eq .name "WIRELOOM_ROLLOUT_STAGE" }}
{{- fail "env has WIRELOOM_ROLLOUT_STAGE: give settings.rollout-stage instead, so that an upgrade keeps the old workers" }}
{{- end }}
{{- end }}
{{- range $part, $command := .commands }}
{{- if has $part (list "watcher" "scheduler" "worker" "redis" "flower" "metrics" "passwords" "host-network") }}
{{- fail (printf "commands.%s has the name of one of the chart's own parts: choose another" $part) }}
{{- end }}
{{- if and .likeRoles .rbac }}
{{- fail (printf "commands.%s has both likeRoles and rbac: give one, or add its rules to app.rbac" $part) }}
{{- end }}
{{- end }}
{{- end }}
