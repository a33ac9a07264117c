{{/*
What the waker and the portal have in common. Each of these takes a dict of `root`, which is the
chart's context, and `server`, which is waker or web.
*/}}
{{- define "ebbtide.server.name" -}}
{{ include "ebbtide.fullname" .root | trunc 57 | trimSuffix "-" }}-{{ .server }}
{{- end -}}

{{- define "ebbtide.server.clusterRole" -}}
{{ include "ebbtide.clusterScoped" .root }}:{{ .server }}
{{- end -}}

{{/* The name differs from the operator's, whose Deployment would otherwise select these Pods too. */}}
{{- define "ebbtide.server.selector" -}}
app.kubernetes.io/name: ebbtide-{{ .server }}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- end -}}

{{- define "ebbtide.server.labels" -}}
{{- merge (include "ebbtide.server.selector" . | fromYaml) (include "ebbtide.labels" .root | fromYaml) | toYaml }}
{{- end -}}

{{- define "ebbtide.server.metadata" -}}
name: {{ include "ebbtide.server.name" . | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "ebbtide.server.labels" . | nindent 2 }}
{{- end -}}

{{/* A Deployment, up to and including all of its Pod's spec but the containers. */}}
{{- define "ebbtide.server.deployment" -}}
{{- $values := .root.Values }}
{{- $own := get $values .server -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ebbtide.server.metadata" . | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "ebbtide.server.selector" . | nindent 6 }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        {{- merge (include "ebbtide.server.labels" . | fromYaml) $own.podLabels | toYaml | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "ebbtide.server.name" . | quote }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml $values.podSecurityContext | nindent 8 }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "ebbtide.server.selector" . | nindent 14 }}
{{- end -}}

{{/* The fields of Ebbtide's container, but for its arguments, variables and ports. */}}
{{- define "ebbtide.server.container" -}}
name: {{ .server }}
image: {{ include "ebbtide.image" .root | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 90
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 20
  timeoutSeconds: 10
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 3
  timeoutSeconds: 3
resources:
  {{- toYaml (get .root.Values .server).resources | nindent 2 }}
securityContext:
  {{- toYaml .root.Values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/*
The ServiceAccount, the role, the budget, the NetworkPolicy and the ServiceMonitor. This also takes
the role's `rules`, and the `ports` that the server's `ingressFrom` may reach.
*/}}
{{- define "ebbtide.server.others" -}}
{{- $values := .root.Values }}
{{- $own := get $values .server }}
{{- $name := include "ebbtide.server.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ebbtide.server.metadata" . | nindent 2 }}

{{- if $values.rbac.create }}
{{- $role := include "ebbtide.server.clusterRole" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "ebbtide.server.labels" . | nindent 4 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "ebbtide.server.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $role }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $name }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- if and $values.podDisruptionBudget.enabled (gt (int $own.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ebbtide.server.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ebbtide.server.selector" . | nindent 6 }}
{{- end }}

{{- if $values.networkPolicy.enabled }}
{{- if not $own.ingressFrom }}
{{- fail (printf "%s.ingressFrom is required with networkPolicy.enabled. Name your ingress controller in it." .server) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ebbtide.server.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ebbtide.server.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: {{ toJson .ports }}
      from:
        {{- toYaml $own.ingressFrom | nindent 8 }}
    {{- with $values.networkPolicy.ingressFrom }}
    - ports: [{port: http, protocol: TCP}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  egress:
    {{- toYaml $values.networkPolicy.egress | nindent 4 }}
{{- end }}

{{- with $values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote $name }}
  namespace: {{ $.root.Release.Namespace | quote }}
  labels:
    {{- merge dict .labels (include "ebbtide.server.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "ebbtide.server.selector" $ | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .interval }}
      # The dashboards and the alerts choose a Helm release by the operator's job.
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "ebbtide.fullname" $.root | quote }}}
{{- end }}
{{- end }}
{{- end -}}
