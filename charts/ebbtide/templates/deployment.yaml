{{- include "ebbtide.checkValues" . }}
{{- $areas := include "ebbtide.areas" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ebbtide.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "ebbtide.selector" . | nindent 6 }}
  strategy:
    # A new Pod is ready once its caches are, without the Lease, so the old leader can wait for it.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        {{- merge (include "ebbtide.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "ebbtide.serviceAccount" . | quote }}
      # A Service named ebbtide-shard would otherwise set variables that look like settings.
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: ebbtide
          image: {{ include "ebbtide.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --controllers={{ $areas }}
            - --shard={{ .Values.shard }}
            - --http-address=:8080
            - --log-level={{ .Values.logLevel }}
            - --predecessor-namespaces={{ append .Values.predecessorNamespaces .Release.Namespace | uniq | join "," }}
            {{- if or .Values.aws.enabled .Values.openstack.enabled .Values.clusterName (and .Values.clusterstacks.enabled .Values.clusterstacks.deleteUnusedImages) }}
            - --cluster-name={{ required "clusterName is required with a cloud area. It marks what this installation owns." .Values.clusterName }}
            {{- end }}
            {{- if .Values.dryRun }}
            {{- if or .Values.clusterstacks.enabled .Values.addons.enabled }}{{ fail "dryRun is not for clusterstacks or addons. For those, use `ebbtide plan`." }}{{ end }}
            - --dry-run
            {{- end }}
            {{- range $area := splitList "," $areas }}
            {{- with include (printf "ebbtide.flags.%s" $area) $ | trim }}
            {{- nindent 12 . }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- $sources := .Values.extraEnvFrom }}
          {{- with and .Values.clusterstacks.enabled .Values.clusterstacks.credentialsSecret }}
          {{- $sources = append $sources (dict "secretRef" (dict "name" .)) }}
          {{- end }}
          {{- with $sources }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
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
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "ebbtide.selector" . | nindent 14 }}
        {{- end }}
