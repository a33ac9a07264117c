{{- define "ebbtide.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-ebbtide" .Release.Name) (contains "ebbtide" .Release.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* Begins the name of what is cluster-scoped: two namespaces may hold releases of one name. */}}
{{- define "ebbtide.clusterScoped" -}}
{{ .Release.Namespace }}:{{ include "ebbtide.fullname" . }}
{{- end -}}

{{- define "ebbtide.serviceAccount" -}}
{{- default (include "ebbtide.fullname" .) .Values.serviceAccount.name -}}
{{- end -}}

{{- define "ebbtide.selector" -}}
app.kubernetes.io/name: ebbtide
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "ebbtide.labels" -}}
{{ include "ebbtide.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The metadata of an object that is named after the release. */}}
{{- define "ebbtide.metadata" -}}
name: {{ include "ebbtide.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ebbtide.labels" . | nindent 2 }}
{{- end -}}

{{/* The areas that are on, with commas. */}}
{{- define "ebbtide.areas" -}}
{{- $enabled := list -}}
{{- range $path, $_ := .Files.Glob "areas/*/roles.yaml" -}}
  {{- $area := base (dir $path) -}}
  {{- if (get $.Values $area).enabled }}{{ $enabled = append $enabled $area }}{{ end -}}
{{- end -}}
{{- required "Every area is off. Switch one on, such as with schedules.enabled=true." (join "," $enabled) -}}
{{- end -}}

{{- define "ebbtide.image" -}}
{{- with .Values.image -}}
{{- required "image.repository is required: build the image with `make image` and push it." .repository -}}
{{- /* A number from a values file is a float, and would be printed as 2.0270104e+07. */ -}}
{{- $tag := ternary (int64 .tag) .tag (kindIs "float64" .tag) -}}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ default $.Chart.AppVersion $tag }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* The flags of the schedules area, as a YAML list. */}}
{{- define "ebbtide.flags.schedules" -}}
{{- with .Values.schedules.gitopsNamespaces }}
- --gitops-namespaces={{ join "," . }}
{{- end }}
{{- $kinds := list }}
{{- range .Values.schedules.customResources }}
  {{- $kinds = append $kinds (printf "%s/%s/%s/%s%s" .group .version .plural .kind (ternary ":delete" "" (default false .delete))) }}
{{- end }}
{{- with $kinds }}
- --custom-resources={{ join "," . }}
{{- end }}
{{- with .Values.schedules.longestOverride }}
- --longest-override={{ . }}
{{- end }}
{{- with (.Values.web).publicUrl }}
- --portal-url={{ . }}
{{- end }}
{{- with (.Values.savings).maxDeletedNamespaces }}
- --max-ledgers-of-deleted-namespaces={{ int . }}
{{- end }}
{{- include "ebbtide.flags.onDemand" . }}
{{- end -}}
