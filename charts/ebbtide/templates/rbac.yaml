{{- define "ebbtide.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "ebbtide.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end -}}

{{- if .Values.rbac.create }}
{{- $areas := splitList "," (include "ebbtide.areas" .) }}
{{- $atHome := list }}
{{- range $area := $areas }}
{{- $name := printf "%s:%s" (include "ebbtide.clusterScoped" $) $area }}
{{- $roles := $.Files.Get (printf "areas/%s/roles.yaml" $area) | fromYaml }}
{{- $rules := $roles.operator }}
{{- range $value, $on := get $.Values $area }}
{{- if $on }}{{ $rules = get $roles (printf "operator.%s" $value) | default $rules }}{{ end }}
{{- end }}
{{- range $value, $on := get $.Values $area }}
{{- if $on }}{{ $rules = concat $rules (get $roles (printf "also.%s" $value) | default list) }}{{ end }}
{{- end }}
{{- range (get $.Values $area).customResources }}
{{- $verbs := concat (list "get" "list" "watch" "patch") (ternary (list "delete") list (default false .delete)) }}
{{- $rules = append $rules (dict "apiGroups" (list .group) "resources" (list .plural) "verbs" $verbs) }}
{{- end }}
{{- if include "ebbtide.hasWaker" $ | and $roles.operatorWithWaker }}
{{- $owner := dict "apiGroups" (list "rbac.authorization.k8s.io") "resources" (list "clusterroles") "verbs" (list "list" "watch") }}
{{- $rules = append (concat $rules $roles.operatorWithWaker) (set $owner "resourceNames" (list (include "ebbtide.waker.clusterRole" $))) }}
{{- end }}
{{- if include "ebbtide.hasIdleness" $ | and $roles.operatorWithIdleness }}
{{- $rules = concat $rules $roles.operatorWithIdleness | uniq }}
{{- end }}
{{- $atHome = concat $atHome $roles.home }}
{{- with eq $area "schedules" | and ($.Values.notifications).secrets }}
{{- $atHome = append $atHome (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get") "resourceNames" $.Values.notifications.secrets) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "ebbtide.labels" $ | nindent 4 }}
rules:
  {{- toYaml $rules | nindent 2 }}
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
{{ include "ebbtide.subjects" $ }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "ebbtide.metadata" . | nindent 2 }}
rules:
  # RBAC cannot limit a creation by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, patch]
    resourceNames:
      {{- range $areas }}
      - ebbtide-{{ . }}-{{ $.Values.shard }}
      {{- end }}
  {{- with $atHome }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "ebbtide.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "ebbtide.fullname" . | quote }}
{{ include "ebbtide.subjects" . }}
{{- end }}
