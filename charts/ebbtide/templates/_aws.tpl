{{/* The flags of the AWS area, as a YAML list. A value's flag is its name with hyphens. */}}
{{- define "ebbtide.flags.aws" -}}
{{- range $name, $value := omit .Values.aws "enabled" "trustEditors" "sleepTargetsOnly" }}
{{- if kindIs "map" $value }}
  {{- $pairs := list }}
  {{- range $key, $text := $value }}{{ $pairs = append $pairs (printf "%s=%s" $key $text) }}{{ end }}
  {{- $value = $pairs }}
{{- end }}
{{- with $value }}
- {{ printf "--aws-%s=%s" (kebabcase $name) (join "," .) | quote }}
{{- end }}
{{- end }}
{{- if .Values.aws.sleepTargetsOnly }}
- --aws-sleep-targets-only
{{- end }}
{{- end -}}
