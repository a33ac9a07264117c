{{/*
These two are empty unless their feature is on. After `helm upgrade --reuse-values` from a chart
without the features, their values are missing altogether.
*/}}
{{- define "ebbtide.hasWaker" -}}
{{- if (.Values.waker).enabled }}
{{- if not .Values.schedules.enabled }}{{ fail "waker.enabled needs schedules.enabled." }}{{ end }}
{{- if not .Values.waker.ports }}{{ fail "waker.ports is missing. Upgrade with --reset-then-reuse-values instead of --reuse-values." }}{{ end -}}
true
{{- end }}
{{- end -}}

{{- define "ebbtide.hasIdleness" -}}
{{- if or (.Values.idleness).preset (.Values.idleness).query }}true{{ end }}
{{- end -}}

{{- define "ebbtide.waker.name" -}}
{{ include "ebbtide.server.name" (dict "root" . "server" "waker") }}
{{- end -}}

{{- define "ebbtide.waker.clusterRole" -}}
{{ include "ebbtide.server.clusterRole" (dict "root" . "server" "waker") }}
{{- end -}}

{{/* The operator's flags for waking on request and for idleness, as a YAML list. */}}
{{- define "ebbtide.flags.onDemand" -}}
{{- if include "ebbtide.hasWaker" . }}
- --waker-service={{ .Release.Namespace }}/{{ include "ebbtide.waker.name" . }}
- --waker-ports={{ .Values.waker.ports }}
- --max-awake-on-request={{ int .Values.waker.maxAwake }}
{{- if .Values.rbac.create }}
- --waker-cluster-role={{ include "ebbtide.waker.clusterRole" . }}
{{- end }}
{{- end }}
{{- if include "ebbtide.hasIdleness" . }}
{{- with .Values.idleness }}
{{- if and .preset .query }}{{ fail "Give only one of idleness.preset and idleness.query." }}{{ end }}
{{- if not (or .prometheusUrl $.Values.extraEnv $.Values.extraEnvFrom) }}
{{- fail "idleness.prometheusUrl is required with idleness.preset or idleness.query." }}
{{- end }}
{{- $flags := dict "idle-preset" .preset "idle-query" .query "idle-threshold" .threshold "idle-poll-period" .pollPeriod }}
{{- range $flag, $value := merge $flags (dict "prometheus-url" .prometheusUrl "prometheus-token-file" .tokenFile "prometheus-ca-file" .caFile) }}
{{- if $value }}
- {{ printf "--%s=%v" $flag $value | quote }}
{{- end }}
{{- end }}
{{- if .idleWithoutSeries }}
- --idle-without-series
{{- end }}
{{- end }}
{{- else if (.Values.idleness).prometheusUrl }}
{{- fail "idleness.prometheusUrl needs idleness.preset or idleness.query." }}
{{- end }}
{{- end -}}
