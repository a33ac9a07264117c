# Made from commit 5732528 by hack/golden.py. Do not edit.
values:
  schema:
    type: object
    additionalProperties: false
    properties:
      global: {type: object}
      schedules:
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean, default: true}
          trustEditors: {type: boolean, default: false}
          gitopsNamespaces:
            type: array
            items: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
            default: []
          customResources:
            type: array
            items:
              type: object
              additionalProperties: false
              required: [group, version, plural, kind]
              properties:
                group: {type: string, pattern: '^[a-z0-9.-]+\.[a-z0-9-]+$'}
                version: {type: string, pattern: '^v[a-z0-9]+$'}
                plural: {type: string, pattern: '^[a-z0-9-]+$'}
                kind: {type: string, pattern: '^[A-Z][A-Za-z0-9]*$'}
                delete: {type: boolean}
            default: []
          longestOverride: {type: string, pattern: '^([0-9.]+(s|m|h))*$', default: ''}
      aws:
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean, default: false}
          trustEditors: {type: boolean, default: false}
          region: {type: string, pattern: '^([a-z]+(-[a-z]+)+-[0-9]+)?$', default: ''}
          dbSubnetGroup: {type: string, default: ''}
          cacheSubnetGroup: {type: string, default: ''}
          securityGroups:
            type: array
            items: {type: string, pattern: '^sg-[0-9a-f]+$'}
            default: []
          permissionsBoundary: {type: string, pattern: '^(arn:aws.+)?$', default: ''}
          oidcProvider: {type: string, pattern: '^(arn:aws.+)?$', default: ''}
          eksCluster: {type: string, default: ''}
          operatorRole: {type: string, pattern: '^(arn:aws.+)?$', default: ''}
          tags:
            type: object
            additionalProperties: {type: string, pattern: '^[^,]+$'}
            default: {}
          resyncPeriod: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$', default: 5m}
          driftPeriod: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$', default: 12h}
          rateLimit: {type: number, exclusiveMinimum: 0, default: 5}
      openstack:
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean, default: false}
          hosts:
            type: array
            items: {type: string, pattern: '^[A-Za-z0-9*.-]+$'}
            default: []
          timeout: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$', default: 30s}
          resyncPeriod: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$', default: 5m}
      addons:
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean, default: false}
          trustEditors: {type: boolean, default: false}
          chartHosts:
            type: array
            items: {type: string, pattern: '^[A-Za-z0-9*.-]+$'}
            default: []
          workloadHosts:
            type: array
            items: {type: string, pattern: '^[A-Za-z0-9*.-]+$'}
            default: []
          allowKubeconfigKeys:
            type: array
            items:
              enum: [insecure-skip-tls-verify, proxy-url]
            default: []
          removalLimit: {type: integer, minimum: 0, default: 3}
          resyncPeriod: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$', default: 1m}
          helmConcurrency: {type: integer, minimum: 1, maximum: 64, default: 4}
      clusterstacks:
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean, default: false}
          trustEditors: {type: boolean, default: false}
          providerOnly: {type: boolean, default: false}
          source:
            enum: [github, oci, local]
            default: github
          releaseDir: {type: string, pattern: ^/, default: /tmp/downloads}
          github:
            type: object
            additionalProperties: false
            properties:
              repository: {type: string, pattern: '^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$', default: SovereignCloudStack/cluster-stacks}
              apiUrl: {type: string, pattern: '^https?://', default: 'https://api.github.com'}
          oci:
            type: object
            additionalProperties: false
            properties:
              repository: {type: string, pattern: '^([A-Za-z0-9.-]+(:[0-9]+)?/[a-z0-9._/-]+)?$', default: ''}
              plainHttp: {type: boolean, default: false}
          credentialsSecret: {type: string, default: ''}
          caFile: {type: string, default: ''}
          imageImportTimeout:
            oneOf:
            - {type: string, pattern: '^([0-9]+(ms|s|m|h))+$'}
            - {type: integer, minimum: 0}
            default: 1h
          imageHosts:
            type: array
            items: {type: string, pattern: '^[A-Za-z0-9*.-]+$'}
            default: []
          deleteUnusedImages: {type: boolean, default: false}
          resyncPeriod: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$', default: 5m}
      clusterName: {type: string, maxLength: 63, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$', default: ''}
      shard: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', default: default}
      predecessorNamespaces:
        type: array
        items: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
        default: [lightsout-system, cso-system, cspo-system, cattle-fleet-system]
      dryRun: {type: boolean, default: false}
      logLevel:
        enum: [debug, info, warning, error]
        default: info
      crds:
        type: object
        additionalProperties: false
        properties:
          install: {type: boolean, default: true}
          excludeGroups:
            type: array
            items: {type: string}
            default: []
      image:
        type: object
        additionalProperties: false
        properties:
          repository: {type: string, pattern: '^([^@]*/)?[^/:@]*$', default: ''}
          tag:
            type: [string, integer]
            default: ''
          digest: {type: string, pattern: '^(sha256:[0-9a-f]{64})?$', default: ''}
          pullPolicy:
            enum: [Always, IfNotPresent, Never]
            default: IfNotPresent
          pullSecrets:
            type: array
            items: {type: string}
            default: []
      replicas: {type: integer, minimum: 0, default: 2}
      resources:
        type: object
        default:
          requests: {cpu: 100m, memory: 160Mi}
          limits: {memory: 1Gi}
      serviceAccount:
        type: object
        additionalProperties: false
        properties:
          create: {type: boolean, default: true}
          name: {type: string, default: ''}
          annotations:
            type: object
            additionalProperties: {type: string}
            default: {}
      rbac:
        type: object
        additionalProperties: false
        properties:
          create: {type: boolean, default: true}
          aggregate: {type: boolean, default: true}
      podDisruptionBudget:
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean, default: true}
      networkPolicy:
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean, default: false}
          ingressFrom:
            type: array
            items: {type: object}
            default: []
          egress:
            type: array
            items: {type: object}
            default:
            - ports:
              - {port: 53, protocol: UDP}
              - {port: 53, protocol: TCP}
              - {port: 443, protocol: TCP}
              - {port: 6443, protocol: TCP}
      monitoring:
        type: object
        additionalProperties: false
        properties:
          serviceMonitor:
            type: object
            additionalProperties: false
            properties:
              enabled: {type: boolean, default: false}
              interval: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$', default: 30s}
              labels:
                type: object
                additionalProperties: {type: string}
                default: {}
          alerts:
            type: object
            additionalProperties: false
            properties:
              enabled: {type: boolean, default: false}
              labels:
                type: object
                additionalProperties: {type: string}
                default: {}
          dashboards:
            type: object
            additionalProperties: false
            properties:
              enabled: {type: boolean, default: false}
              namespace: {type: string, default: ''}
              labels:
                type: object
                additionalProperties: {type: string}
                default: {grafana_dashboard: '1'}
              annotations:
                type: object
                additionalProperties: {type: string}
                default: {}
      fullnameOverride: {type: string, default: ''}
      extraArgs:
        type: array
        items: {type: string}
        default: []
      extraEnv:
        type: array
        items: {type: object}
        default: []
      extraEnvFrom:
        type: array
        items: {type: object}
        default: []
      extraVolumes:
        type: array
        items: {type: object}
        default: []
      extraVolumeMounts:
        type: array
        items: {type: object}
        default: []
      podLabels:
        type: object
        additionalProperties: {type: string}
        default: {}
      podAnnotations:
        type: object
        additionalProperties: {type: string}
        default: {}
      podSecurityContext:
        type: object
        default:
          runAsNonRoot: true
          runAsUser: 65532
          runAsGroup: 65532
          seccompProfile: {type: RuntimeDefault}
      securityContext:
        type: object
        default:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
      priorityClassName: {type: string, default: ''}
      nodeSelector:
        type: object
        additionalProperties: {type: string}
        default: {}
      tolerations:
        type: array
        items: {type: object}
        default: []
      affinity:
        type: object
        default: {}
      topologySpreadConstraints:
        type: array
        items: {type: object}
        default: []
