{{/* The flags of the addons area, as a YAML list. */}}
{{- define "ebbtide.flags.addons" -}}
{{- with .Values.addons }}
{{- with .chartHosts }}
- {{ printf "--chart-hosts=%s" (join "," .) | quote }}
{{- end }}
{{- include "ebbtide.flags.workloadClusters" $ }}
- --addons-removal-limit={{ int .removalLimit }}
- --addons-resync-period={{ .resyncPeriod }}
- --helm-concurrency={{ int .helmConcurrency }}
{{- /* `helm upgrade --reuse-values` from an older chart leaves it out. */}}
{{- if hasKey . "helmWaitingLimit" }}
- --helm-waiting-limit={{ int .helmWaitingLimit }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The flags that limit which workload clusters are reached. Cluster stacks read them too. */}}
{{- define "ebbtide.flags.workloadClusters" -}}
{{- with .Values.addons }}
{{- with .workloadHosts }}
- {{ printf "--workload-hosts=%s" (join "," .) | quote }}
{{- end }}
{{- with .allowKubeconfigKeys }}
- --allow-kubeconfig-keys={{ join "," . }}
{{- end }}
{{- end }}
{{- end -}}
