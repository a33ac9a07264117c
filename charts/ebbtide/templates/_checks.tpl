{{/*
Checks the values that must have a certain form. values.schema.json could do that too, but Helm
would then answer a mistake with a regular expression.
*/}}
{{- define "ebbtide.checkValues" -}}
{{- $duration := list "([0-9]+(ms|s|m|h))+" "a duration like 30s, 15m or 1h30m (no days)" }}
{{- $name := list "[a-z0-9]([-a-z0-9]*[a-z0-9])?" "a name of a-z, 0-9 and '-', like eu-west" }}
{{- $host := list "[A-Za-z0-9*.-]+" "a host like example.com or *.example.com" }}
{{- $arn := list "(arn:aws.+)?" "an ARN like arn:aws:iam::123456789012:role/ebbtide" }}
{{- $forms := dict
  "schedules.gitopsNamespaces" $name
  "schedules.longestOverride" (list "([0-9.]+(s|m|h))*" "a duration like 90m, or 72h for three days")
  "schedules.customResources.group" (list "[a-z0-9.-]+\\.[a-z0-9-]+" "an API group like postgresql.cnpg.io")
  "schedules.customResources.version" (list "v[a-z0-9]+" "a version like v1")
  "schedules.customResources.plural" (list "[a-z0-9-]+" "a plural in lower case, like clusters")
  "schedules.customResources.kind" (list "[A-Z][A-Za-z0-9]*" "a kind like Cluster")
  "waker.ports" (list "[0-9]{4,5}-[0-9]{4,5}" "a range like 20000-21999")
  "idleness.prometheusUrl" (list "(https?://[^ ?#]+)?" "an address like http://prometheus.monitoring:9090")
  "web.publicUrl" (list "(https?://[^ /?#@]+/?)?" "an address without a path, like https://sleep.example.com")
  "web.oauth2Proxy.issuerUrl" (list "(https?://[^ ]+)?" "an address like https://login.example.com")
  "notifications.secrets" (list "[a-z0-9.-]+" "a Secret's name, like dev-chat")
  "idleness.pollPeriod" $duration
  "aws.region" (list "([a-z]+(-[a-z]+)+-[0-9]+)?" "a region like eu-central-1")
  "aws.securityGroups" (list "sg-[0-9a-f]+" "an ID like sg-0123456789abcdef0")
  "aws.permissionsBoundary" $arn
  "aws.oidcProvider" $arn
  "aws.operatorRole" $arn
  "aws.tags.*" (list "[^,]+" "a value without a comma")
  "aws.resyncPeriod" $duration
  "aws.driftPeriod" $duration
  "openstack.hosts" $host
  "openstack.timeout" $duration
  "openstack.resyncPeriod" $duration
  "addons.chartHosts" $host
  "addons.workloadHosts" $host
  "addons.resyncPeriod" $duration
  "clusterstacks.releaseDir" (list "/.*" "an absolute path like /releases")
  "clusterstacks.github.repository" (list "[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+" "an owner and a repository, like example/stacks")
  "clusterstacks.github.apiUrl" (list "https?://.*" "an address like https://api.github.com")
  "clusterstacks.oci.repository" (list "([A-Za-z0-9.-]+(:[0-9]+)?/[a-z0-9._/-]+)?" "a repository like registry.example.com/stacks")
  "clusterstacks.imageImportTimeout" $duration
  "clusterstacks.imageHosts" $host
  "clusterstacks.resyncPeriod" $duration
  "clusterName" (list (printf "(%s)?" (first $name)) (last $name))
  "shard" $name
  "predecessorNamespaces" $name
  "image.repository" (list "([^@]*/)?[^/:@]*" "a repository without a tag or a digest, like registry.example.com/ebbtide")
  "image.digest" (list "(sha256:[0-9a-f]{64})?" "sha256: and 64 hexadecimal digits")
  "monitoring.serviceMonitor.interval" $duration
}}
{{- range $path, $form := $forms }}
  {{- include "ebbtide.checkValue" (dict "value" $.Values "steps" (splitList "." $path) "path" $path "form" $form) }}
{{- end }}
{{- end -}}

{{/* Follows the steps into a value, through every item of a list, and checks each string there. */}}
{{- define "ebbtide.checkValue" -}}
{{- if kindIs "slice" .value }}
  {{- range .value }}
    {{- include "ebbtide.checkValue" (set (omit $ "value") "value" .) }}
  {{- end }}
{{- else if and (kindIs "map" .value) .steps }}
  {{- range $key, $value := .value }}
    {{- if has (first $.steps) (list $key "*") }}
      {{- include "ebbtide.checkValue" (dict "value" $value "steps" (rest $.steps) "path" $.path "form" $.form) }}
    {{- end }}
  {{- end }}
{{- else if and (kindIs "string" .value) (not (regexMatch (printf "^(?:%s)$" (first .form)) (toString .value))) }}
  {{- fail (printf "%s must be %s, and not %q." .path (last .form) .value) }}
{{- end }}
{{- end -}}
