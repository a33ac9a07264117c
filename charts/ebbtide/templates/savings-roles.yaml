{{- if .Values.schedules.enabled }}
{{- $roles := .Files.Get "areas/schedules/roles.yaml" | fromYaml }}
{{- range $role, $subjects := dict "savings" (.Values.savings).readers "prices" (.Values.savings).priceReaders }}
{{- if $subjects }}
{{- $name := printf "%s:schedules:%s" (include "ebbtide.clusterScoped" $) $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "ebbtide.labels" $ | nindent 4 }}
rules:
  {{- get $roles $role | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "ebbtide.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $name }}
subjects:
  {{- toYaml $subjects | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
