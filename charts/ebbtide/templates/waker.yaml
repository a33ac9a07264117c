{{- if include "ebbtide.hasWaker" . }}
{{- $server := dict "root" . "server" "waker" }}
{{- $waker := .Values.waker }}
{{ include "ebbtide.server.deployment" $server }}
      terminationGracePeriodSeconds: {{ add $waker.shutdownSeconds 10 }}
      containers:
        - args:
            - waker
            - --ports={{ $waker.ports }}
            - --address=$(POD_IPS)
            - --shard={{ .Values.shard }}
            - --page-status={{ $waker.pageStatus }}
            - --max-connections={{ int $waker.maxConnections }}
            - --http-address=:8080
            - --log-level={{ .Values.logLevel }}
          env:
            - name: POD_IPS
              valueFrom: {fieldRef: {fieldPath: status.podIPs}}
          ports:
            - {name: http, containerPort: 8080}
          lifecycle:
            preStop: {sleep: {seconds: {{ $waker.shutdownSeconds }}}}
          {{- include "ebbtide.server.container" $server | nindent 10 }}
---
# The operator copies this Service's ready endpoints into the sleeping Services.
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.server.metadata" $server | nindent 2 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    {{- include "ebbtide.server.selector" $server | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
{{- /*
The waker's ClusterRole also owns the EndpointSlices that lead to the wakers. However the waker is
removed, Kubernetes' garbage collector then deletes them.
*/}}
{{- $rules := (.Files.Get "areas/schedules/roles.yaml" | fromYaml).waker }}
{{- $range := splitList "-" $waker.ports }}
{{- $ports := list (dict "port" (first $range | int) "endPort" (last $range | int) "protocol" "TCP") }}
{{ include "ebbtide.server.others" (merge (dict "rules" $rules "ports" $ports) $server) }}
{{- end }}
