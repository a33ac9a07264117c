{{- if (.Values.web).enabled }}
{{- $server := dict "root" . "server" "web" }}
{{- $web := .Values.web }}
{{- if not $web.teamLabel }}{{ fail "web.teamLabel is missing. Upgrade with --reset-then-reuse-values instead of --reuse-values." }}{{ end }}
{{- $url := required "web.publicUrl is required. It is the address at which people reach the portal." $web.publicUrl | trimSuffix "/" }}
{{- $proxy := $web.oauth2Proxy }}
{{ include "ebbtide.server.deployment" $server }}
      containers:
        - args:
            - web
            - --public-url={{ $url }}
            - --http-address=:8081
            - --metrics-address=:8080
            - --log-level={{ .Values.logLevel }}
            - --team-label={{ $web.teamLabel }}
            - --price-list={{ $web.priceList }}
            - {{ printf "--token-audiences=%s" (join "," $web.tokenAudiences) | quote }}
            {{- range $flag, $value := dict "user-header" $web.userHeader "user-prefix" $web.userPrefix "group-prefix" $web.groupPrefix }}
            {{- if $value }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}
            {{- end }}
          {{- if $proxy.enabled }}
          env:
            - name: EBBTIDE_PROXY_SECRET
              valueFrom:
                secretKeyRef:
                  name: {{ required "web.oauth2Proxy.secret is required. For tokens alone, set web.oauth2Proxy.enabled=false." $proxy.secret | quote }}
                  key: OAUTH2_PROXY_BASIC_AUTH_PASSWORD
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: api, containerPort: 8081}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- include "ebbtide.server.container" $server | nindent 10 }}
        {{- if $proxy.enabled }}
        - name: oauth2-proxy
          image: {{ required "web.oauth2Proxy.image is required. Name an image of oauth2-proxy 7." $proxy.image | quote }}
          args:
            - --http-address=:4180
            - --upstream=http://127.0.0.1:8081/
            - --redirect-url={{ $url }}/oauth2/callback
            - --provider=oidc
            - --oidc-issuer-url={{ required "web.oauth2Proxy.issuerUrl is required. It is your identity provider's address." $proxy.issuerUrl }}
            - --code-challenge-method=S256
            # Anybody may sign in, because RBAC decides what they see.
            - --email-domain=*
            - --pass-basic-auth=true
            - --pass-user-headers=true
            - --cookie-secure={{ hasPrefix "https://" $url }}
            - --cookie-samesite=lax
            - --cookie-expire=12h
            - --silence-ping-logging=true
            {{- range $proxy.extraArgs }}
            - {{ quote . }}
            {{- end }}
          envFrom:
            - secretRef: {name: {{ quote $proxy.secret }}}
          ports:
            - {name: pages, containerPort: 4180}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          readinessProbe:
            httpGet: {path: /ping, port: pages}
          resources:
            {{- toYaml $proxy.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.server.metadata" $server | nindent 2 }}
spec:
  selector:
    {{- include "ebbtide.server.selector" $server | nindent 4 }}
  ports:
    {{- if $proxy.enabled }}
    - {name: pages, port: 80, targetPort: pages}
    {{- end }}
    - {name: api, port: 8081, targetPort: api}
    - {name: http, port: 8080, targetPort: http}
---
{{- $rules := (.Files.Get "areas/schedules/roles.yaml" | fromYaml).web }}
{{- $ports := list (dict "port" "pages" "protocol" "TCP") (dict "port" "api" "protocol" "TCP") }}
{{ include "ebbtide.server.others" (merge (dict "rules" $rules "ports" $ports) $server) }}
{{- end }}
