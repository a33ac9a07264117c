{{/* The flags of the clusterstacks area, as a YAML list. */}}
{{- define "ebbtide.flags.clusterstacks" -}}
{{- if not .Values.openstack.enabled }}{{ include "ebbtide.flags.clouds" . }}{{ end }}
{{- if and .Values.clusterstacks.clusterAddons (not .Values.addons.enabled) }}{{ include "ebbtide.flags.workloadClusters" . }}{{ end }}
{{- with .Values.clusterstacks }}
{{- if and .clusterAddons .providerOnly }}{{ fail "clusterstacks.clusterAddons cannot be used with providerOnly, which leaves add-ons to cluster-stack-operator." }}{{ end }}
{{- if and .holdUpgrades (not .clusterAddons) }}{{ fail "clusterstacks.holdUpgrades needs clusterstacks.clusterAddons." }}{{ end }}
{{- if .clusterAddons }}
- --cluster-addons
{{- end }}
{{- if .holdUpgrades }}
- --hold-upgrades
{{- end }}
{{- if .providerOnly }}
- --provider-only
{{- end }}
{{- if eq .source "local" }}
- --local
{{- else if eq .source "oci" }}
- --source=oci
- --oci-repository={{ required "clusterstacks.oci.repository is required with the source oci." .oci.repository }}
{{- if .oci.plainHttp }}
- --oci-plain-http
{{- end }}
{{- else }}
- --git-org-name={{ dir .github.repository }}
- --git-repository-name={{ base .github.repository }}
- {{ printf "--github-api-url=%s" .github.apiUrl | quote }}
{{- end }}
- {{ printf "--release-dir=%s" .releaseDir | quote }}
{{- with .caFile }}
- {{ printf "--source-ca-file=%s" . | quote }}
{{- end }}
- --image-import-timeout={{ kindIs "string" .imageImportTimeout | ternary .imageImportTimeout (int .imageImportTimeout) }}
{{- with .imageHosts }}
- {{ printf "--image-hosts=%s" (join "," .) | quote }}
{{- end }}
{{- if .deleteUnusedImages }}
- --delete-unused-images
{{- end }}
- --clusterstacks-resync-period={{ .resyncPeriod }}
{{- end }}
{{- end -}}
