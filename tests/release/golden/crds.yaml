# Made from commit 5732528 by hack/golden.py. Do not edit.
lightsoutschedules.lightsout.techsupport.mk:
  scope: Cluster
  names:
    kind: LightsOutSchedule
    listKind: LightsOutScheduleList
    plural: lightsoutschedules
    singular: lightsoutschedule
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [State, Upscale, Downscale, Suspended, Ready, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            timezone:
              default: UTC
              maxLength: 64
              type: string
              rules: ['!self.contains('':'') && timestamp(''2000-01-01T00:00:00Z'').getHours(self) >= 0']
            upscale: &id001
              maxLength: 512
              minLength: 1
              type: string
              rules: ['self.matches(r''^(?:\s*((CRON_)?TZ=\S+\s+)?(?i:,*([*?]|(0*([1-5]?[0-9]))(-(0*([1-5]?[0-9])))?)(/0*[1-9][0-9]*)?(,+([*?]|(0*([1-5]?[0-9]))(-(0*([1-5]?[0-9])))?)(/0*[1-9][0-9]*)?)*,*\s+,*([*?]|(0*(1?[0-9]|2[0-3]))(-(0*(1?[0-9]|2[0-3])))?)(/0*[1-9][0-9]*)?(,+([*?]|(0*(1?[0-9]|2[0-3]))(-(0*(1?[0-9]|2[0-3])))?)(/0*[1-9][0-9]*)?)*,*\s+,*([*?]|(0*([1-9]|[12][0-9]|3[01]))(-(0*([1-9]|[12][0-9]|3[01])))?)(/0*[1-9][0-9]*)?(,+([*?]|(0*([1-9]|[12][0-9]|3[01]))(-(0*([1-9]|[12][0-9]|3[01])))?)(/0*[1-9][0-9]*)?)*,*\s+,*([*?]|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?(,+([*?]|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?)*,*\s+,*([*?]|(0*([0-6])|sun|mon|tue|wed|thu|fri|sat)(-(0*([0-6])|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?(,+([*?]|(0*([0-6])|sun|mon|tue|wed|thu|fri|sat)(-(0*([0-6])|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?)*,*)\s*)$'')']
            downscale: *id001
            suspend: {default: false, type: boolean}
            workloadTypes:
              items:
                enum: [Deployment, StatefulSet, CronJob]
                type: string
              type: array
            excludeLabels: &id005
              properties:
                matchLabels: &id042
                  maxProperties: 100
                  type: object
                  additionalProperties: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$', type: string}
                matchExpressions:
                  items:
                    properties:
                      key: {maxLength: 317, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$', type: string}
                      operator:
                        enum: [In, NotIn, Exists, DoesNotExist]
                        type: string
                      values:
                        items: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$', type: string}
                        maxItems: 1000
                        type: array
                    required: [key, operator]
                    type: object
                    rules: ['(self.operator in [''In'', ''NotIn'']) == (has(self.values) && size(self.values) > 0)']
                  maxItems: 100
                  type: array
              type: object
              x-kubernetes-map-type: atomic
            includeOwnedWorkloads: {default: false, type: boolean}
            upscaleRateLimit: &id002
              properties:
                batchSize: {minimum: 1, type: integer}
                delayBetweenBatches:
                  maxLength: 64
                  type: string
                  rules: ["self.matches(r'^(?:\\+?(0|(([0-9]+(?:\\.[0-9]*)?|\\.[0-9]+)(ns|us|\xB5s|\u03BCs|ms|s|m|h))+))$')"]
              type: object
            downscaleRateLimit: *id002
            argoCD: &id006
              properties:
                namespace: {default: argocd, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', type: string}
                warmupTimeout: &id003
                  default: 10m
                  maxLength: 64
                  type: string
                  rules: ["self.matches(r'^(?:\\+?(0|(([0-9]+(?:\\.[0-9]*)?|\\.[0-9]+)(ns|us|\xB5s|\u03BCs|ms|s|m|h))+))$')", 'self.matches(''[1-9]'')']
                syncWaves: {default: false, type: boolean}
              type: object
            fluxCD: &id007
              properties:
                namespace: {default: flux-system, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', type: string}
                warmupTimeout: *id003
              type: object
            customResources: &id008
              items:
                properties:
                  group: {maxLength: 253, type: string}
                  version: {maxLength: 63, minLength: 1, type: string}
                  kind: {maxLength: 63, minLength: 1, type: string}
                  name: {maxLength: 253, type: string}
                  matchLabels:
                    maxProperties: 100
                    type: object
                    additionalProperties: {type: string}
                  setFields: &id004
                    items:
                      properties:
                        path: {maxLength: 512, minLength: 2, pattern: ^/.*$, type: string}
                        value: {x-kubernetes-preserve-unknown-fields: true}
                      required: [path, value]
                      type: object
                    maxItems: 32
                    type: array
                  readyWhen: *id004
                  delete: {type: boolean}
                required: [version, kind]
                type: object
                rules: ['has(self.delete) && self.delete ? !(has(self.setFields) && size(self.setFields) > 0) && !(has(self.readyWhen) && size(self.readyWhen) > 0) : has(self.setFields) && size(self.setFields) > 0']
              maxItems: 64
              type: array
            customResourceWarmupTimeout: *id003
            namespaceSelector: *id005
            namespaces:
              items: {maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', type: string}
              type: array
            excludeNamespaces:
              items: {maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', type: string}
              type: array
          required: [upscale, downscale]
          type: object
          rules: [self.upscale != self.downscale, has(self.namespaceSelector) || has(self.namespaces) && size(self.namespaces) > 0]
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: &id009
              items:
                properties:
                  type: {type: string}
                  status:
                    enum: ['True', 'False', Unknown]
                    type: string
                  reason: {type: string}
                  message: {type: string}
                  lastTransitionTime: {format: date-time, type: string}
                  observedGeneration: {type: integer}
                required: [type, status, reason, message, lastTransitionTime]
                type: object
              type: array
              x-kubernetes-list-map-keys: [type]
              x-kubernetes-list-type: map
            state:
              enum: [Up, Down, Unknown]
              type: string
            nextUpscaleTime: {format: date-time, type: string}
            nextDownscaleTime: {format: date-time, type: string}
            lastUpscaleTime: {format: date-time, type: string}
            lastDownscaleTime: {format: date-time, type: string}
            workloadStats: &id010
              properties:
                deploymentsManaged: {type: integer}
                deploymentsScaled: {type: integer}
                statefulsetsManaged: {type: integer}
                statefulsetsScaled: {type: integer}
                cronjobsManaged: {type: integer}
                cronjobsSuspended: {type: integer}
              type: object
            scalingProgress: &id011
              properties:
                total: {type: integer}
                completed: {type: integer}
                failed: {type: integer}
                inProgress: {type: boolean}
              required: [total, completed, failed, inProgress]
              type: object
            waveProgress:
              properties:
                wave: {type: integer}
                since: {format: date-time, type: string}
              required: [wave, since]
              type: object
            stuckTerminatingPods: {type: integer}
            outlook: &id012
              properties:
                holiday: {type: string}
                exceptions:
                  items:
                    properties:
                      name: {type: string}
                      state:
                        enum: [Up, Down]
                        type: string
                      reason:
                        enum: [Schedule, Holiday, Override]
                        type: string
                      cause: {type: string}
                      nextChangeTime: {format: date-time, type: string}
                      waitingFor: {type: string}
                    required: [name, state, reason, nextChangeTime]
                    type: object
                  type: array
              type: object
            namespaces:
              items: {type: string}
              type: array
            takenOverNamespaces:
              items: {type: string}
              type: array
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
      rules: [oldSelf.hasValue() || size(self.metadata.name) <= 63]
lightsoutnamespaceschedules.lightsout.techsupport.mk:
  scope: Namespaced
  names:
    kind: LightsOutNamespaceSchedule
    listKind: LightsOutNamespaceScheduleList
    plural: lightsoutnamespaceschedules
    singular: lightsoutnamespaceschedule
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [State, Upscale, Downscale, Suspended, Ready, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            timezone:
              default: UTC
              maxLength: 64
              type: string
              rules: ['!self.contains('':'') && timestamp(''2000-01-01T00:00:00Z'').getHours(self) >= 0']
            upscale: *id001
            downscale: *id001
            suspend: {default: false, type: boolean}
            workloadTypes:
              items:
                enum: [Deployment, StatefulSet, CronJob]
                type: string
              type: array
            excludeLabels: *id005
            includeOwnedWorkloads: {default: false, type: boolean}
            upscaleRateLimit: *id002
            downscaleRateLimit: *id002
            argoCD: *id006
            fluxCD: *id007
            customResources: *id008
            customResourceWarmupTimeout: *id003
          required: [upscale, downscale]
          type: object
          rules: [self.upscale != self.downscale]
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            state:
              enum: [Up, Down, Unknown]
              type: string
            nextUpscaleTime: {format: date-time, type: string}
            nextDownscaleTime: {format: date-time, type: string}
            lastUpscaleTime: {format: date-time, type: string}
            lastDownscaleTime: {format: date-time, type: string}
            workloadStats: *id010
            scalingProgress: *id011
            waveProgress:
              properties:
                wave: {type: integer}
                since: {format: date-time, type: string}
              required: [wave, since]
              type: object
            stuckTerminatingPods: {type: integer}
            outlook: *id012
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
      rules: [oldSelf.hasValue() || size(self.metadata.name) <= 63]
sleepoverrides.ebbtide.io:
  scope: Namespaced
  names:
    kind: SleepOverride
    listKind: SleepOverrideList
    plural: sleepoverrides
    singular: sleepoverride
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [State, Until, Phase, Ready, Reason, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            state:
              enum: [Up, Down]
              type: string
            from: {format: date-time, type: string}
            until: {format: date-time, type: string}
            reason: {default: '', maxLength: 500, type: string}
          required: [state, until]
          type: object
          rules: ['!has(self.from) || self.until > self.from']
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            phase:
              enum: [Pending, Active, Superseded, Expired]
              type: string
            until: {format: date-time, type: string}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
holidaycalendars.ebbtide.io:
  scope: Cluster
  names:
    kind: HolidayCalendar
    listKind: HolidayCalendarList
    plural: holidaycalendars
    singular: holidaycalendar
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Country, Subdivision, Ready, Reason, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            country: {pattern: '^[A-Z]{2,3}$', type: string}
            subdivision: {maxLength: 64, minLength: 1, type: string}
            categories:
              items: {maxLength: 64, type: string}
              maxItems: 16
              type: array
            dates:
              items:
                properties:
                  from: {format: date, type: string}
                  to: {format: date, type: string}
                  name: {default: '', maxLength: 200, type: string}
                required: [from]
                type: object
                rules: ['!has(self.to) || self.to >= self.from']
              maxItems: 1000
              type: array
            iCalendar:
              properties:
                inline: {maxLength: 1048576, type: string}
                configMapKeyRef:
                  properties:
                    name: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                    key: {maxLength: 253, minLength: 1, type: string}
                  required: [name, key]
                  type: object
              type: object
              rules: ['(has(self.inline) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) == 1']
          type: object
          rules: [has(self.country) || has(self.dates) || has(self.iCalendar), has(self.country) || !has(self.subdivision) && !has(self.categories)]
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            holidays:
              items:
                properties:
                  name: {type: string}
                  start: {type: string}
                  end: {type: string}
                required: [name, start, end]
                type: object
              type: array
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
principals.aws.ebbtide.io:
  scope: Namespaced
  names:
    kind: Principal
    listKind: PrincipalList
    plural: principals
    singular: principal
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, Role, Stack, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            secret: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
            deletionPolicy:
              default: Delete
              enum: [Delete, Retain]
              type: string
            serviceAccount: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
            trust:
              default: IRSA
              enum: [IRSA, PodIdentity]
              type: string
          type: object
          default: {deletionPolicy: Delete, trust: IRSA}
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            stack: &id013
              properties:
                id: {type: string}
                name: {type: string}
                status: {type: string}
                owner: {type: string}
                provisioned: {type: boolean}
                inputs: {type: string}
                attempts: {type: integer}
                attempt:
                  properties:
                    revision: {type: string}
                    before: {type: string}
                    started: {format: date-time, type: string}
                    failures: {type: integer}
                    reconcileAt: {type: string}
                    refusal: {type: string}
                  required: [revision, started]
                  type: object
                repair:
                  properties:
                    started: {format: date-time, type: string}
                    tries: {type: integer}
                    request: {type: string}
                  required: [started, tries]
                  type: object
                deleted: {type: boolean}
                unguarded: {type: boolean}
                stopped: {type: boolean}
              type: object
            outputs:
              type: object
              additionalProperties: {type: string}
            access:
              items: {type: string}
              type: array
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
s3buckets.aws.ebbtide.io:
  scope: Namespaced
  names:
    kind: S3Bucket
    listKind: S3BucketList
    plural: s3buckets
    singular: s3bucket
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, Bucket, Stack, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            secret: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
            deletionPolicy:
              default: Retain
              enum: [Retain, Delete]
              type: string
            access: &id014
              items:
                properties:
                  principal: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                  level:
                    enum: [Read, Write, ReadWrite]
                    type: string
                required: [principal, level]
                type: object
              maxItems: 50
              type: array
              x-kubernetes-list-map-keys: [principal]
              x-kubernetes-list-type: map
            versioning: {default: true, type: boolean}
            noncurrentVersionDays: {maximum: 36500, minimum: 1, type: integer}
          type: object
          default: {deletionPolicy: Retain, versioning: true}
        status: &id015
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            stack: *id013
            outputs:
              type: object
              additionalProperties: {type: string}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
sqsqueues.aws.ebbtide.io:
  scope: Namespaced
  names:
    kind: SQSQueue
    listKind: SQSQueueList
    plural: sqsqueues
    singular: sqsqueue
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, URL, Stack, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            secret: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
            deletionPolicy:
              default: Delete
              enum: [Delete, Retain]
              type: string
            access: *id014
            fifo: {default: false, type: boolean}
            contentBasedDeduplication: {default: false, type: boolean}
            maxReceiveCount: {maximum: 1000, minimum: 1, type: integer}
            visibilityTimeout: {default: 30, maximum: 43200, minimum: 0, type: integer}
            delaySeconds: {default: 0, maximum: 900, minimum: 0, type: integer}
            messageRetentionPeriod: {default: 345600, maximum: 1209600, minimum: 60, type: integer}
            receiveMessageWaitTimeSeconds: {default: 0, maximum: 20, minimum: 0, type: integer}
            maximumMessageSize: {default: 1048576, maximum: 1048576, minimum: 1024, type: integer}
          type: object
          rules: [has(self.fifo) == has(oldSelf.fifo) && (!has(self.fifo) || self.fifo == oldSelf.fifo), self.fifo || !self.contentBasedDeduplication]
          default: {deletionPolicy: Delete, fifo: false, contentBasedDeduplication: false, visibilityTimeout: 30, delaySeconds: 0, messageRetentionPeriod: 345600, receiveMessageWaitTimeSeconds: 0, maximumMessageSize: 1048576}
        status: *id015
      required: [spec]
      type: object
imagerepositories.aws.ebbtide.io:
  scope: Namespaced
  names:
    kind: ImageRepository
    listKind: ImageRepositoryList
    plural: imagerepositories
    singular: imagerepository
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, URI, Stack, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            secret: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
            deletionPolicy:
              default: Retain
              enum: [Retain, Delete]
              type: string
            access: *id014
            keepImages: {maximum: 100000, minimum: 1, type: integer}
            immutableTags: {default: true, type: boolean}
            pullSecret: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
          type: object
          default: {deletionPolicy: Retain, immutableTags: true}
        status: *id015
      required: [spec]
      type: object
postgreses.aws.ebbtide.io:
  scope: Namespaced
  names:
    kind: Postgres
    listKind: PostgresList
    plural: postgreses
    singular: postgres
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, State, Version, Stack, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            secret: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
            deletionPolicy:
              default: Snapshot
              enum: [Snapshot, Delete, Retain]
              type: string
            engineVersion: {default: '17', maxLength: 5, pattern: '^[1-9][0-9](\.[0-9]{1,2})?$', type: string}
            instanceClass: {default: db.serverless, pattern: '^db\.(serverless|[a-z0-9]{1,12}\.[a-z0-9]{1,12})$', type: string}
            instanceCount: {default: 1, maximum: 16, minimum: 1, type: integer}
            minCapacity:
              default: 0.5
              maximum: 256
              minimum: 0
              type: number
              rules: [double(int(self * 2.0)) == self * 2.0]
            maxCapacity:
              default: 4.0
              maximum: 256
              minimum: 1
              type: number
              rules: [double(int(self * 2.0)) == self * 2.0]
            databaseName: {default: app, pattern: '^[A-Za-z][A-Za-z0-9_]{0,62}$', type: string}
            password:
              default: Generated
              enum: [Generated, Managed]
              type: string
            parameters: &id016
              maxProperties: 30
              type: object
              rules: ['self.all(k, k.matches(''^[a-z][a-z0-9_.]{0,99}$'') && k != ''rds.force_ssl'')']
              additionalProperties: {maxLength: 1024, pattern: '^[^{}]*$', type: string}
            instanceParameters: *id016
            backupRetentionDays: {default: 7, maximum: 35, minimum: 1, type: integer}
            backupWindow: {pattern: '^([01][0-9]|2[0-3]):[0-5][0-9]-([01][0-9]|2[0-3]):[0-5][0-9]$', type: string}
            maintenanceWindow: &id017 {pattern: '^(mon|tue|wed|thu|fri|sat|sun):([01][0-9]|2[0-3]):[0-5][0-9]-(mon|tue|wed|thu|fri|sat|sun):([01][0-9]|2[0-3]):[0-5][0-9]$', type: string}
            restoreFrom: {maxLength: 255, pattern: '^(rds:)?[A-Za-z][A-Za-z0-9-]*$', type: string}
            sleep:
              type: string
              enum: [Stop]
          type: object
          rules: [has(self.databaseName) == has(oldSelf.databaseName) && (!has(self.databaseName) || self.databaseName == oldSelf.databaseName), has(self.password) == has(oldSelf.password) && (!has(self.password) || self.password == oldSelf.password), has(self.restoreFrom) == has(oldSelf.restoreFrom) && (!has(self.restoreFrom) || self.restoreFrom == oldSelf.restoreFrom), self.minCapacity <= self.maxCapacity]
          default: {deletionPolicy: Snapshot, engineVersion: '17', instanceClass: db.serverless, instanceCount: 1, minCapacity: 0.5, maxCapacity: 4.0, databaseName: app, password: Generated, backupRetentionDays: 7}
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            stack: *id013
            outputs:
              type: object
              additionalProperties: {type: string}
            state: {type: string}
            engineVersion: {type: string}
            power: {type: string}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
redises.aws.ebbtide.io:
  scope: Namespaced
  names:
    kind: Redis
    listKind: RedisList
    plural: redises
    singular: redis
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, Type, Nodes, Stack, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            secret: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
            deletionPolicy:
              default: Snapshot
              enum: [Snapshot, Delete, Retain]
              type: string
            engine:
              default: valkey
              enum: [valkey, redis]
              type: string
            engineVersion: {pattern: '^[0-9]{1,2}\.[0-9]{1,2}$', type: string}
            nodeType: {default: cache.t4g.micro, pattern: '^cache\.[a-z0-9]{1,12}\.[a-z0-9]{1,12}$', type: string}
            nodeCount: {default: 2, maximum: 6, minimum: 1, type: integer}
            snapshotRetentionDays: {default: 7, maximum: 35, minimum: 0, type: integer}
            maintenanceWindow: *id017
          type: object
          rules: [has(self.engine) == has(oldSelf.engine) && (!has(self.engine) || self.engine == oldSelf.engine), (self.nodeCount > 1) == (oldSelf.nodeCount > 1)]
          default: {deletionPolicy: Snapshot, engine: valkey, nodeType: cache.t4g.micro, nodeCount: 2, snapshotRetentionDays: 7}
        status: *id015
      required: [spec]
      type: object
stacks.aws.ebbtide.io:
  scope: Namespaced
  names:
    kind: Stack
    listKind: StackList
    plural: stacks
    singular: stack
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, Stack, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            secret: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
            deletionPolicy:
              default: Delete
              enum: [Delete, Retain]
              type: string
            template: {maxLength: 262144, type: string}
            templateFrom: &id018
              properties:
                name: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                key: {maxLength: 255, minLength: 1, type: string}
              required: [name, key]
              type: object
            parameters:
              items:
                properties:
                  name: {maxLength: 255, pattern: '^[A-Za-z0-9]+$', type: string}
                  value: {maxLength: 4096, type: string}
                  secretKeyRef: *id018
                  stackOutputRef: *id018
                required: [name]
                type: object
                rules: ['(has(self.value) ? 1 : 0) + (has(self.secretKeyRef) ? 1 : 0) + (has(self.stackOutputRef) ? 1 : 0) == 1']
              maxItems: 200
              type: array
              x-kubernetes-list-map-keys: [name]
              x-kubernetes-list-type: map
            statusOutputs:
              items: {maxLength: 255, pattern: '^[A-Za-z0-9]+$', type: string}
              maxItems: 200
              type: array
          type: object
          rules: ['(has(self.template) ? 1 : 0) + (has(self.templateFrom) ? 1 : 0) == 1']
        status: *id015
      required: [spec]
      type: object
namespacegrants.aws.ebbtide.io:
  scope: Cluster
  names:
    kind: NamespaceGrant
    listKind: NamespaceGrantList
    plural: namespacegrants
    singular: namespacegrant
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, Namespaces, Kinds, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            namespaces:
              items: {maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', type: string}
              maxItems: 1000
              type: array
            namespaceSelector: *id005
            kinds:
              items:
                enum: [Principal, S3Bucket, SQSQueue, ImageRepository, Postgres, Redis, Stack]
                type: string
              maxItems: 7
              minItems: 1
              type: array
            maxCount:
              maxProperties: 7
              type: object
              additionalProperties: {minimum: 0, type: integer}
            postgres:
              properties:
                instanceClasses:
                  items: {maxLength: 128, minLength: 1, type: string}
                  maxItems: 100
                  type: array
                maxInstances: {minimum: 1, type: integer}
                maxCapacity: {minimum: 1, type: number}
              type: object
            redis:
              properties:
                nodeTypes:
                  items: {maxLength: 128, minLength: 1, type: string}
                  maxItems: 100
                  type: array
                maxNodes: {minimum: 1, type: integer}
              type: object
            stack:
              properties:
                roleArn: {maxLength: 2048, pattern: '^arn:aws[a-z-]*:iam::[0-9]{12}:role/[A-Za-z0-9_+=,.@/-]+$', type: string}
                resourceTypes:
                  items: {maxLength: 128, minLength: 1, type: string}
                  maxItems: 200
                  minItems: 1
                  type: array
                capabilities:
                  items:
                    enum: [CAPABILITY_IAM, CAPABILITY_NAMED_IAM]
                    type: string
                  maxItems: 2
                  type: array
                allow:
                  items:
                    enum: [Transforms, NestedStacks, CustomResources, Imports, DynamicReferences]
                    type: string
                  maxItems: 5
                  type: array
              required: [roleArn, resourceTypes]
              type: object
            securityGroups:
              items: {pattern: '^sg-[0-9a-f]{8,17}$', type: string}
              maxItems: 5
              type: array
          required: [kinds]
          type: object
          rules: [has(self.namespaceSelector) || has(self.namespaces) && size(self.namespaces) > 0, ('Stack' in self.kinds) == has(self.stack), '!has(self.maxCount) || self.maxCount.all(kind, kind in self.kinds)']
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            namespaceCount: {type: integer}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
securitygroups.openstack.ebbtide.io:
  scope: Namespaced
  names:
    kind: SecurityGroup
    listKind: SecurityGroupList
    plural: securitygroups
    singular: securitygroup
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, Rules, ID, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            identityRef: &id020
              properties:
                name: {default: openstack, maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                cloudName: {maxLength: 255, minLength: 1, type: string}
              type: object
            region: {maxLength: 255, minLength: 1, type: string}
            tenantId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            deletionPolicy:
              default: Delete
              enum: [Delete, Retain]
              type: string
            name: {maxLength: 255, minLength: 1, type: string}
            description: {maxLength: 160, type: string}
            stateful: {type: boolean}
            tags:
              items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
              maxItems: 40
              type: array
            allowSelfIPv4: {default: false, type: boolean}
            allowSelfIPv6: {default: false, type: boolean}
            allowIngressAllIPv4: {default: false, type: boolean}
            allowIngressAllIPv6: {default: false, type: boolean}
            allowEgressAllIPv4: {default: false, type: boolean}
            allowEgressAllIPv6: {default: false, type: boolean}
            rules:
              properties:
                ingress: &id019
                  items:
                    properties:
                      protocol: {pattern: '^[A-Za-z0-9-]{1,20}$', type: string}
                      port: {maximum: 65535, minimum: 0, type: integer}
                      portRangeMin: {maximum: 65535, minimum: 0, type: integer}
                      portRangeMax: {maximum: 65535, minimum: 0, type: integer}
                      remoteIpPrefix:
                        items: {maxLength: 49, pattern: '^[0-9A-Fa-f.:]+(/[0-9]{1,3})?$', type: string}
                        maxItems: 100
                        minItems: 1
                        type: array
                      remoteGroupId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      remoteGroup: &id022
                        properties:
                          id: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                          name: {maxLength: 255, minLength: 1, type: string}
                          ref: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                        type: object
                        rules: ['(has(self.id) ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.ref) ? 1 : 0) == 1']
                      remoteAddressGroupId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      ethertype:
                        enum: [IPv4, IPv6]
                        type: string
                      description: {maxLength: 255, type: string}
                    type: object
                    rules: [has(self.protocol) || !(has(self.port) || has(self.portRangeMin) || has(self.portRangeMax)), '(has(self.remoteIpPrefix) ? 1 : 0) + (has(self.remoteGroupId) ? 1 : 0) + (has(self.remoteGroup) ? 1 : 0) + (has(self.remoteAddressGroupId) ? 1 : 0) <= 1']
                  maxItems: 200
                  type: array
                egress: *id019
              type: object
          type: object
          default: {deletionPolicy: Delete, allowSelfIPv4: false, allowSelfIPv6: false, allowIngressAllIPv4: false, allowIngressAllIPv6: false, allowEgressAllIPv4: false, allowEgressAllIPv6: false}
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            id: {type: string}
            project: {type: string}
            types:
              items: {type: string}
              type: array
            resources: &id032
              type: object
              additionalProperties:
                properties:
                  type: {type: string}
                  id: {type: string}
                  owner: {type: string}
                  asked: {type: string}
                  doomed: {type: boolean}
                  attached:
                    items: {type: string}
                    type: array
                  sent:
                    properties:
                      request: {type: string}
                      time: {format: date-time, type: string}
                      times: {type: integer}
                    required: [request, time]
                    type: object
                required: [type, id]
                type: object
            ruleCount: {type: integer}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
instancesets.openstack.ebbtide.io:
  scope: Namespaced
  names:
    kind: InstanceSet
    listKind: InstanceSetList
    plural: instancesets
    singular: instanceset
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, Instances, Asleep, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            identityRef: *id020
            region: {maxLength: 255, minLength: 1, type: string}
            tenantId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            deletionPolicy:
              default: Delete
              enum: [Delete, Retain]
              type: string
            sharedConfig:
              properties:
                flavorName: {maxLength: 255, minLength: 1, type: string}
                flavorId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                imageName: {maxLength: 255, minLength: 1, type: string}
                imageId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                image: &id021
                  properties:
                    id: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                    name: {maxLength: 255, minLength: 1, type: string}
                    nameRegex: {maxLength: 255, minLength: 1, type: string}
                    mostRecent: {type: boolean}
                    visibility:
                      enum: [public, private, shared, community]
                      type: string
                    owner: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                    tags:
                      items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
                      maxItems: 40
                      type: array
                    properties:
                      maxProperties: 100
                      type: object
                      additionalProperties: {maxLength: 255, type: string}
                    hidden: {type: boolean}
                    diskFormat: {maxLength: 255, minLength: 1, type: string}
                    containerFormat: {maxLength: 255, minLength: 1, type: string}
                    sizeMin: {minimum: 0, type: integer}
                    sizeMax: {minimum: 0, type: integer}
                  type: object
                  rules: ['(has(self.id) ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.nameRegex) ? 1 : 0) <= 1']
                blockDevices: &id026
                  items:
                    properties:
                      sourceType:
                        enum: [image, volume, snapshot, blank]
                        type: string
                      uuid: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      image: *id021
                      volume: *id022
                      destinationType:
                        enum: [volume, local]
                        type: string
                      volumeSize: {minimum: 1, type: integer}
                      volumeType: {maxLength: 255, minLength: 1, type: string}
                      bootIndex: {minimum: -1, type: integer}
                      deleteOnTermination: {type: boolean}
                      deviceType: {maxLength: 255, minLength: 1, type: string}
                      diskBus: {maxLength: 255, minLength: 1, type: string}
                      guestFormat: {maxLength: 255, minLength: 1, type: string}
                      multiattach: {type: boolean}
                    type: object
                    rules: ['(has(self.uuid) ? 1 : 0) + (has(self.image) ? 1 : 0) + (has(self.volume) ? 1 : 0) <= 1']
                  maxItems: 16
                  type: array
                portConfig: &id023
                  items:
                    properties:
                      name: {maxLength: 255, minLength: 1, type: string}
                      description: {maxLength: 160, type: string}
                      networkId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      network: &id025
                        properties:
                          id: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                          name: {maxLength: 255, minLength: 1, type: string}
                          external: {type: boolean}
                          matchingSubnetCidr: {maxLength: 49, pattern: '^[0-9A-Fa-f.:]+(/[0-9]{1,3})?$', type: string}
                          tags:
                            items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
                            maxItems: 40
                            type: array
                        type: object
                      adminStateUp: {type: boolean}
                      fixedIps: &id034
                        items:
                          properties:
                            subnetId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                            subnet: &id033
                              properties:
                                id: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                                name: {maxLength: 255, minLength: 1, type: string}
                                cidr: {maxLength: 49, pattern: '^[0-9A-Fa-f.:]+(/[0-9]{1,3})?$', type: string}
                                networkId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                                ipVersion:
                                  enum: [4, 6]
                                  type: integer
                                gatewayIp: {maxLength: 45, pattern: '^[0-9A-Fa-f.:]+$', type: string}
                                tags:
                                  items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
                                  maxItems: 40
                                  type: array
                              type: object
                            ipAddress: {maxLength: 45, pattern: '^[0-9A-Fa-f.:]+$', type: string}
                          type: object
                          rules: ['(has(self.subnetId) ? 1 : 0) + (has(self.subnet) ? 1 : 0) <= 1']
                        maxItems: 16
                        type: array
                      noFixedIp: {type: boolean}
                      securityGroupIds:
                        items: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                        maxItems: 32
                        type: array
                      securityGroups: &id024
                        items: *id022
                        maxItems: 32
                        type: array
                      noSecurityGroups: {type: boolean}
                      portSecurityEnabled: {type: boolean}
                      allowedAddressPairs: &id035
                        items:
                          properties:
                            ipAddress: {maxLength: 49, pattern: '^[0-9A-Fa-f.:/]+$', type: string}
                            macAddress: {pattern: '^([0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}$', type: string}
                          required: [ipAddress]
                          type: object
                        maxItems: 32
                        type: array
                      macAddress: {pattern: '^([0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}$', type: string}
                      dnsName: {maxLength: 255, minLength: 1, type: string}
                      extraDhcpOptions: &id036
                        items:
                          properties:
                            name: {maxLength: 255, minLength: 1, type: string}
                            value: {maxLength: 255, minLength: 1, type: string}
                            ipVersion:
                              default: 4
                              enum: [4, 6]
                              type: integer
                          required: [name, value]
                          type: object
                        maxItems: 32
                        type: array
                      binding: &id037
                        properties:
                          hostId: {maxLength: 255, minLength: 1, type: string}
                          profile: {type: object, x-kubernetes-preserve-unknown-fields: true}
                          vnicType: {maxLength: 255, minLength: 1, type: string}
                        type: object
                      deviceId: {maxLength: 255, minLength: 1, type: string}
                      deviceOwner: {maxLength: 255, minLength: 1, type: string}
                      qosPolicyId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      tags:
                        items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
                        maxItems: 40
                        type: array
                      valueSpecs:
                        maxProperties: 32
                        type: object
                        additionalProperties: {maxLength: 255, minLength: 1, type: string}
                      port: *id022
                    type: object
                    rules: ['(has(self.fixedIps) ? 1 : 0) + (has(self.noFixedIp) ? 1 : 0) <= 1', '(has(self.networkId) ? 1 : 0) + (has(self.network) ? 1 : 0) + (has(self.port) ? 1 : 0) == 1']
                  maxItems: 16
                  type: array
                secondaryPortConfig: *id023
                dataVolumesConfig: &id027
                  items:
                    properties:
                      name: {maxLength: 255, minLength: 1, type: string}
                      description: {maxLength: 255, type: string}
                      size: {minimum: 1, type: integer}
                      volumeType: {maxLength: 255, minLength: 1, type: string}
                      availabilityZone: {maxLength: 255, minLength: 1, type: string}
                      metadata:
                        maxProperties: 100
                        type: object
                        additionalProperties: {maxLength: 255, type: string}
                      imageId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      image: *id021
                      snapshotId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      sourceVolId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      backupId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      consistencyGroupId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      enableOnlineResize: {type: boolean}
                      volumeRetypePolicy:
                        enum: [never, on-demand]
                        type: string
                      schedulerHints: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      volume: *id022
                    type: object
                    rules: ['(has(self.imageId) ? 1 : 0) + (has(self.image) ? 1 : 0) + (has(self.snapshotId) ? 1 : 0) + (has(self.sourceVolId) ? 1 : 0) + (has(self.backupId) ? 1 : 0) <= 1', '(has(self.size) ? 1 : 0) + (has(self.volume) ? 1 : 0) == 1']
                  maxItems: 16
                  type: array
                networks: &id028
                  items:
                    properties:
                      uuid: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      name: {maxLength: 255, minLength: 1, type: string}
                      port: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      fixedIpV4: {maxLength: 45, pattern: '^[0-9A-Fa-f.:]+$', type: string}
                      fixedIpV6: {maxLength: 45, pattern: '^[0-9A-Fa-f.:]+$', type: string}
                      mac: {pattern: '^([0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}$', type: string}
                      accessNetwork: {type: boolean}
                    type: object
                    rules: ['(has(self.uuid) ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.port) ? 1 : 0) == 1']
                  maxItems: 16
                  type: array
                networkMode:
                  enum: [auto, none]
                  type: string
                securityGroups: *id024
                floatingIP: &id029
                  properties:
                    network: *id025
                    address: {maxLength: 45, pattern: '^[0-9A-Fa-f.:]+$', type: string}
                  type: object
                keyPair: {maxLength: 255, minLength: 1, type: string}
                userData: {maxLength: 49149, type: string}
                userDataFrom: *id018
                configDrive: {type: boolean}
                metadata:
                  maxProperties: 100
                  type: object
                  additionalProperties: {maxLength: 255, type: string}
                tags:
                  items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
                  maxItems: 40
                  type: array
                adminPass: {maxLength: 255, minLength: 1, type: string}
                adminPassFrom: *id018
                availabilityZone: {maxLength: 255, minLength: 1, type: string}
                availabilityZoneHints: {maxLength: 255, minLength: 1, type: string}
                hypervisorHostname: {maxLength: 255, minLength: 1, type: string}
                schedulerHints: &id030
                  items:
                    properties:
                      group: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                      sameHosts:
                        items: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                        maxItems: 50
                        type: array
                      differentHosts:
                        items: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                        maxItems: 50
                        type: array
                      queries:
                        items: {maxLength: 255, minLength: 1, type: string}
                        maxItems: 50
                        type: array
                      targetCell: {maxLength: 255, minLength: 1, type: string}
                      differentCells:
                        items: {maxLength: 255, minLength: 1, type: string}
                        maxItems: 50
                        type: array
                      buildNearHostIp: {maxLength: 49, type: string}
                      additionalProperties:
                        maxProperties: 50
                        type: object
                        additionalProperties: {maxLength: 255, minLength: 1, type: string}
                    type: object
                  maxItems: 8
                  type: array
                powerState:
                  enum: [active, shutoff, paused, shelved_offloaded]
                  type: string
                stopBeforeDestroy: {type: boolean}
                forceDelete: {type: boolean}
                vendorOptions:
                  properties:
                    ignoreResizeConfirmation: {type: boolean}
                    detachPortsBeforeDestroy: {type: boolean}
                  type: object
              type: object
              rules: &id031 ['(has(self.flavorName) ? 1 : 0) + (has(self.flavorId) ? 1 : 0) <= 1', '(has(self.imageName) ? 1 : 0) + (has(self.imageId) ? 1 : 0) + (has(self.image) ? 1 : 0) <= 1', '(has(self.userData) ? 1 : 0) + (has(self.userDataFrom) ? 1 : 0) <= 1', '(has(self.adminPass) ? 1 : 0) + (has(self.adminPassFrom) ? 1 : 0) <= 1', '(has(self.availabilityZone) ? 1 : 0) + (has(self.availabilityZoneHints) ? 1 : 0) <= 1']
            instanceConfig:
              items:
                properties:
                  flavorName: {maxLength: 255, minLength: 1, type: string}
                  flavorId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                  imageName: {maxLength: 255, minLength: 1, type: string}
                  imageId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                  image: *id021
                  blockDevices: *id026
                  portConfig: *id023
                  secondaryPortConfig: *id023
                  dataVolumesConfig: *id027
                  networks: *id028
                  networkMode:
                    enum: [auto, none]
                    type: string
                  securityGroups: *id024
                  floatingIP: *id029
                  keyPair: {maxLength: 255, minLength: 1, type: string}
                  userData: {maxLength: 49149, type: string}
                  userDataFrom: *id018
                  configDrive: {type: boolean}
                  metadata:
                    maxProperties: 100
                    type: object
                    additionalProperties: {maxLength: 255, type: string}
                  tags:
                    items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
                    maxItems: 40
                    type: array
                  adminPass: {maxLength: 255, minLength: 1, type: string}
                  adminPassFrom: *id018
                  availabilityZone: {maxLength: 255, minLength: 1, type: string}
                  availabilityZoneHints: {maxLength: 255, minLength: 1, type: string}
                  hypervisorHostname: {maxLength: 255, minLength: 1, type: string}
                  schedulerHints: *id030
                  powerState:
                    enum: [active, shutoff, paused, shelved_offloaded]
                    type: string
                  stopBeforeDestroy: {type: boolean}
                  forceDelete: {type: boolean}
                  vendorOptions:
                    properties:
                      ignoreResizeConfirmation: {type: boolean}
                      detachPortsBeforeDestroy: {type: boolean}
                    type: object
                  name: {maxLength: 200, minLength: 1, type: string}
                required: [name]
                type: object
                rules: *id031
              maxItems: 100
              type: array
              x-kubernetes-list-map-keys: [name]
              x-kubernetes-list-type: map
            sleep:
              enum: [Stop, Shelve]
              type: string
            dataVolumeDeletionPolicy:
              default: Retain
              enum: [Retain, Delete]
              type: string
          required: [instanceConfig]
          type: object
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            id: {type: string}
            project: {type: string}
            types:
              items: {type: string}
              type: array
            resources: *id032
            instances:
              items:
                properties:
                  name: {type: string}
                  id: {type: string}
                  state: {type: string}
                  problem: {type: string}
                  flavor: {type: string}
                  image: {type: string}
                  address: {type: string}
                  subnetId: {type: string}
                  addresses:
                    items: {type: string}
                    type: array
                  floatingIP: {type: string}
                  ports:
                    items: {type: string}
                    type: array
                  volumes:
                    items: {type: string}
                    type: array
                  tags:
                    items: {type: string}
                    type: array
                  metadata:
                    type: object
                    additionalProperties: {type: string}
                required: [name]
                type: object
              type: array
            readyInstances: {type: string}
            retainedVolumes:
              items: {type: string}
              type: array
            appliedGeneration: {type: integer}
            power: {type: string}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
loadbalancers.openstack.ebbtide.io:
  scope: Namespaced
  names:
    kind: LoadBalancer
    listKind: LoadBalancerList
    plural: loadbalancers
    singular: loadbalancer
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, Address, Floating, ID, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            identityRef: *id020
            region: {maxLength: 255, minLength: 1, type: string}
            tenantId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            deletionPolicy:
              default: Delete
              enum: [Delete, Retain]
              type: string
            description: {maxLength: 255, type: string}
            adminStateUp: {type: boolean}
            tags:
              items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
              maxItems: 40
              type: array
            name: {maxLength: 255, minLength: 1, type: string}
            listeners:
              items:
                properties:
                  description: {maxLength: 255, type: string}
                  adminStateUp: {type: boolean}
                  tags:
                    items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
                    maxItems: 40
                    type: array
                  tlsCiphers: {maxLength: 2048, type: string}
                  tlsVersions:
                    items: {maxLength: 255, minLength: 1, type: string}
                    maxItems: 16
                    type: array
                  alpnProtocols:
                    items: {maxLength: 255, minLength: 1, type: string}
                    maxItems: 16
                    type: array
                  name: {maxLength: 255, minLength: 1, type: string}
                  protocol:
                    enum: [TCP, HTTP, HTTPS, TERMINATED_HTTPS, UDP, SCTP, PROMETHEUS]
                    type: string
                  protocolPort: {maximum: 65535, minimum: 1, type: integer}
                  pools:
                    items:
                      properties:
                        description: {maxLength: 255, type: string}
                        adminStateUp: {type: boolean}
                        tags:
                          items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
                          maxItems: 40
                          type: array
                        tlsCiphers: {maxLength: 2048, type: string}
                        tlsVersions:
                          items: {maxLength: 255, minLength: 1, type: string}
                          maxItems: 16
                          type: array
                        alpnProtocols:
                          items: {maxLength: 255, minLength: 1, type: string}
                          maxItems: 16
                          type: array
                        name: {maxLength: 255, minLength: 1, type: string}
                        protocol:
                          enum: [TCP, HTTP, HTTPS, PROXY, PROXYV2, UDP, SCTP]
                          type: string
                        lbMethod:
                          enum: [ROUND_ROBIN, LEAST_CONNECTIONS, SOURCE_IP, SOURCE_IP_PORT]
                          type: string
                        members:
                          items:
                            properties:
                              address: {maxLength: 45, pattern: '^[0-9A-Fa-f.:]+$', type: string}
                              instanceSet: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                              protocolPort: {maximum: 65535, minimum: 1, type: integer}
                              name: {maxLength: 255, minLength: 1, type: string}
                              subnetId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                              subnet: *id033
                              weight: {maximum: 256, minimum: 0, type: integer}
                              backup: {type: boolean}
                              adminStateUp: {type: boolean}
                              monitorAddress: {maxLength: 45, pattern: '^[0-9A-Fa-f.:]+$', type: string}
                              monitorPort: {maximum: 65535, minimum: 1, type: integer}
                            required: [protocolPort]
                            type: object
                            rules: ['(has(self.subnetId) ? 1 : 0) + (has(self.subnet) ? 1 : 0) <= 1', '(has(self.name) ? 1 : 0) + (has(self.instanceSet) ? 1 : 0) <= 1', '(has(self.address) ? 1 : 0) + (has(self.instanceSet) ? 1 : 0) == 1']
                          maxItems: 200
                          type: array
                        healthMonitor:
                          properties:
                            type:
                              enum: [TCP, HTTP, HTTPS, PING, TLS-HELLO, UDP-CONNECT, SCTP]
                              type: string
                            delay: {minimum: 1, type: integer}
                            timeout: {minimum: 1, type: integer}
                            maxRetries: {maximum: 10, minimum: 1, type: integer}
                            maxRetriesDown: {default: 3, maximum: 10, minimum: 1, type: integer}
                            httpMethod: {maxLength: 255, minLength: 1, type: string}
                            urlPath: {maxLength: 255, minLength: 1, type: string}
                            expectedCodes: {maxLength: 255, minLength: 1, type: string}
                          required: [type, delay, timeout, maxRetries]
                          type: object
                        persistence:
                          properties:
                            type:
                              enum: [SOURCE_IP, HTTP_COOKIE, APP_COOKIE]
                              type: string
                            cookieName: {maxLength: 255, minLength: 1, type: string}
                          required: [type]
                          type: object
                        tlsEnabled: {type: boolean}
                        tlsContainerRef: {maxLength: 255, type: string}
                        caTlsContainerRef: {maxLength: 255, type: string}
                        crlContainerRef: {maxLength: 255, type: string}
                      required: [name, protocol, lbMethod, members]
                      type: object
                    maxItems: 1
                    type: array
                  defaultPoolId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
                  connectionLimit: {minimum: -1, type: integer}
                  allowedCidrs:
                    items: {maxLength: 49, pattern: '^[0-9A-Fa-f.:]+(/[0-9]{1,3})?$', type: string}
                    maxItems: 100
                    type: array
                  insertHeaders:
                    maxProperties: 20
                    type: object
                    additionalProperties: {maxLength: 255, minLength: 1, type: string}
                  timeoutClientData: {minimum: 0, type: integer}
                  timeoutMemberConnect: {minimum: 0, type: integer}
                  timeoutMemberData: {minimum: 0, type: integer}
                  timeoutTcpInspect: {minimum: 0, type: integer}
                  defaultTlsContainerRef: {maxLength: 255, type: string}
                  sniContainerRefs:
                    items: {maxLength: 255, type: string}
                    maxItems: 50
                    type: array
                  clientAuthentication:
                    enum: [NONE, OPTIONAL, MANDATORY]
                    type: string
                  clientCaTlsContainerRef: {maxLength: 255, type: string}
                  clientCrlContainerRef: {maxLength: 255, type: string}
                  hstsMaxAge: {minimum: 0, type: integer}
                  hstsIncludeSubdomains: {type: boolean}
                  hstsPreload: {type: boolean}
                required: [name, protocol, protocolPort]
                type: object
                rules: ['(has(self.pools) ? 1 : 0) + (has(self.defaultPoolId) ? 1 : 0) <= 1']
              maxItems: 50
              type: array
            vipAddress: {maxLength: 45, pattern: '^[0-9A-Fa-f.:]+$', type: string}
            vipNetworkId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            vipNetwork: *id025
            vipSubnetId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            vipSubnet: *id033
            vipPortId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            vipPort: *id022
            vipQosPolicyId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            flavorId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            loadbalancerProvider: {maxLength: 255, minLength: 1, type: string}
            availabilityZone: {maxLength: 255, minLength: 1, type: string}
            securityGroupIds:
              items: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
              maxItems: 32
              type: array
            securityGroups: *id024
            floatingIP: *id029
          required: [listeners]
          type: object
          rules: ['(has(self.vipNetworkId) ? 1 : 0) + (has(self.vipNetwork) ? 1 : 0) <= 1', '(has(self.vipSubnetId) ? 1 : 0) + (has(self.vipSubnet) ? 1 : 0) <= 1', '(has(self.vipPortId) ? 1 : 0) + (has(self.vipPort) ? 1 : 0) <= 1']
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            id: {type: string}
            project: {type: string}
            types:
              items: {type: string}
              type: array
            resources: *id032
            address: {type: string}
            floatingIP: {type: string}
            operatingStatus: {type: string}
            listeners:
              items:
                properties:
                  name: {type: string}
                  id: {type: string}
                  poolId: {type: string}
                  members:
                    items: {type: string}
                    type: array
                required: [name, id]
                type: object
              type: array
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
ports.openstack.ebbtide.io:
  scope: Namespaced
  names:
    kind: Port
    listKind: PortList
    plural: ports
    singular: port
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, Address, Floating, ID, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            identityRef: *id020
            region: {maxLength: 255, minLength: 1, type: string}
            tenantId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            deletionPolicy:
              default: Delete
              enum: [Delete, Retain]
              type: string
            name: {maxLength: 255, minLength: 1, type: string}
            description: {maxLength: 160, type: string}
            networkId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            network: *id025
            adminStateUp: {type: boolean}
            fixedIps: *id034
            noFixedIp: {type: boolean}
            securityGroupIds:
              items: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
              maxItems: 32
              type: array
            securityGroups: *id024
            noSecurityGroups: {type: boolean}
            portSecurityEnabled: {type: boolean}
            allowedAddressPairs: *id035
            macAddress: {pattern: '^([0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}$', type: string}
            dnsName: {maxLength: 255, minLength: 1, type: string}
            extraDhcpOptions: *id036
            binding: *id037
            deviceId: {maxLength: 255, minLength: 1, type: string}
            deviceOwner: {maxLength: 255, minLength: 1, type: string}
            qosPolicyId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            tags:
              items: {maxLength: 60, pattern: '^[^/,]+$', type: string}
              maxItems: 40
              type: array
            valueSpecs:
              maxProperties: 32
              type: object
              additionalProperties: {maxLength: 255, minLength: 1, type: string}
            floatingIP: *id029
          type: object
          rules: ['(has(self.fixedIps) ? 1 : 0) + (has(self.noFixedIp) ? 1 : 0) <= 1', '(has(self.networkId) ? 1 : 0) + (has(self.network) ? 1 : 0) == 1']
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            id: {type: string}
            project: {type: string}
            types:
              items: {type: string}
              type: array
            resources: *id032
            addresses:
              items: {type: string}
              type: array
            macAddress: {type: string}
            floatingIP: {type: string}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
volumes.openstack.ebbtide.io:
  scope: Namespaced
  names:
    kind: Volume
    listKind: VolumeList
    plural: volumes
    singular: volume
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Reason, GiB, State, ID, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            identityRef: *id020
            region: {maxLength: 255, minLength: 1, type: string}
            tenantId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            deletionPolicy:
              default: Retain
              enum: [Retain, Delete]
              type: string
            name: {maxLength: 255, minLength: 1, type: string}
            description: {maxLength: 255, type: string}
            size: {minimum: 1, type: integer}
            volumeType: {maxLength: 255, minLength: 1, type: string}
            availabilityZone: {maxLength: 255, minLength: 1, type: string}
            metadata:
              maxProperties: 100
              type: object
              additionalProperties: {maxLength: 255, type: string}
            imageId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            image: *id021
            snapshotId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            sourceVolId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            backupId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            consistencyGroupId: {maxLength: 64, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$', type: string}
            enableOnlineResize: {type: boolean}
            volumeRetypePolicy:
              enum: [never, on-demand]
              type: string
            schedulerHints: {type: object, x-kubernetes-preserve-unknown-fields: true}
          required: [size]
          type: object
          rules: [has(self.availabilityZone) == has(oldSelf.availabilityZone) && (!has(self.availabilityZone) || self.availabilityZone == oldSelf.availabilityZone), has(self.imageId) == has(oldSelf.imageId) && (!has(self.imageId) || self.imageId == oldSelf.imageId), has(self.snapshotId) == has(oldSelf.snapshotId) && (!has(self.snapshotId) || self.snapshotId == oldSelf.snapshotId), has(self.sourceVolId) == has(oldSelf.sourceVolId) && (!has(self.sourceVolId) || self.sourceVolId == oldSelf.sourceVolId), has(self.backupId) == has(oldSelf.backupId) && (!has(self.backupId) || self.backupId == oldSelf.backupId), '(has(self.imageId) ? 1 : 0) + (has(self.image) ? 1 : 0) + (has(self.snapshotId) ? 1 : 0) + (has(self.sourceVolId) ? 1 : 0) + (has(self.backupId) ? 1 : 0) <= 1']
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            id: {type: string}
            project: {type: string}
            types:
              items: {type: string}
              type: array
            resources: *id032
            size: {type: integer}
            state: {type: string}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
clusterstacks.clusterstack.x-k8s.io:
  scope: Namespaced
  names:
    kind: ClusterStack
    listKind: ClusterStackList
    plural: clusterstacks
    singular: clusterstack
    categories: [ebbtide]
    shortNames: [csk]
  v1alpha1:
    subresources: [status]
    columns: [Provider, ClusterStack, K8s, Channel, Autosubscribe, Usable, Latest, Age, Reason, Message]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            provider: {maxLength: 63, pattern: '^[a-z0-9]+(?:\.[a-z0-9]+)*$', type: string}
            name: {maxLength: 63, pattern: '^[a-z0-9]+(?:\.[a-z0-9]+)*$', type: string}
            kubernetesVersion: {maxLength: 8, pattern: '^[0-9]\.[0-9]+$', type: string}
            channel:
              default: stable
              enum: [stable, custom]
              type: string
            versions:
              items: {maxLength: 64, pattern: '^v[0-9]+(-[a-z0-9]+\.[a-z0-9]+)?$', type: string}
              maxItems: 100
              type: array
            autoSubscribe: {default: true, type: boolean}
            noProvider: {default: false, type: boolean}
            providerRef: &id038
              properties:
                apiVersion: {type: string}
                kind: {type: string}
                name: {type: string}
                namespace: {type: string}
                uid: {type: string}
                resourceVersion: {type: string}
                fieldPath: {type: string}
              type: object
              x-kubernetes-map-type: atomic
          required: [provider, name, kubernetesVersion]
          type: object
          rules: [self.noProvider || has(self.providerRef), has(self.provider) == has(oldSelf.provider) && (!has(self.provider) || self.provider == oldSelf.provider), has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name == oldSelf.name), has(self.kubernetesVersion) == has(oldSelf.kubernetesVersion) && (!has(self.kubernetesVersion) || self.kubernetesVersion == oldSelf.kubernetesVersion), has(self.channel) == has(oldSelf.channel) && (!has(self.channel) || self.channel == oldSelf.channel)]
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: &id039
              items:
                properties:
                  type: {type: string}
                  status:
                    enum: ['True', 'False', Unknown]
                    type: string
                  reason: {type: string}
                  message: {type: string}
                  lastTransitionTime: {format: date-time, type: string}
                  observedGeneration: {type: integer}
                  severity: {type: string}
                required: [type, status, lastTransitionTime]
                type: object
              type: array
              x-kubernetes-list-map-keys: [type]
              x-kubernetes-list-type: map
            latestRelease: {type: string}
            usableVersions: {type: string}
            summary:
              items:
                properties:
                  name: {type: string}
                  ready: {type: boolean}
                  phase: {type: string}
                  message: {type: string}
                required: [name, ready, phase]
                type: object
              type: array
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
clusterstackreleases.clusterstack.x-k8s.io:
  scope: Namespaced
  names:
    kind: ClusterStackRelease
    listKind: ClusterStackReleaseList
    plural: clusterstackreleases
    singular: clusterstackrelease
    categories: [ebbtide]
    shortNames: [cskr]
  v1alpha1:
    subresources: [status]
    columns: [K8s Version, Ready, Age, Reason, Message]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            providerRef: *id038
          type: object
          default: {}
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id039
            ready: {type: boolean}
            kubernetesVersion: {type: string}
            resources:
              items:
                properties:
                  group: {type: string}
                  version: {type: string}
                  kind: {type: string}
                  namespace: {type: string}
                  name: {type: string}
                  status: {type: string}
                  error: {type: string}
                type: object
              type: array
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
openstackclusterstackreleasetemplates.infrastructure.clusterstack.x-k8s.io:
  scope: Namespaced
  names:
    kind: OpenStackClusterStackReleaseTemplate
    listKind: OpenStackClusterStackReleaseTemplateList
    plural: openstackclusterstackreleasetemplates
    singular: openstackclusterstackreleasetemplate
    categories: [ebbtide]
    shortNames: [oscsrt]
  v1alpha1:
    subresources: [status]
    columns: []
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            template:
              properties:
                spec:
                  properties: &id040
                    identityRef:
                      properties: &id041
                        kind:
                          type: string
                          enum: [Secret]
                        name: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                      required: [kind, name]
                      type: object
                      default: {kind: Secret, name: openstack}
                  type: object
              required: [spec]
              type: object
          required: [template]
          type: object
        status: {type: object}
      required: [spec]
      type: object
openstackclusterstackreleases.infrastructure.clusterstack.x-k8s.io:
  scope: Namespaced
  names:
    kind: OpenStackClusterStackRelease
    listKind: OpenStackClusterStackReleaseList
    plural: openstackclusterstackreleases
    singular: openstackclusterstackrelease
    categories: [ebbtide]
    shortNames: [oscsr]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Age, Reason, Message]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties: *id040
          type: object
          default:
            identityRef: {kind: Secret, name: openstack}
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id039
            ready: {type: boolean}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
openstacknodeimagereleases.infrastructure.clusterstack.x-k8s.io:
  scope: Namespaced
  names:
    kind: OpenStackNodeImageRelease
    listKind: OpenStackNodeImageReleaseList
    plural: openstacknodeimagereleases
    singular: openstacknodeimagerelease
    categories: [ebbtide]
    shortNames: [osnir]
  v1alpha1:
    subresources: [status]
    columns: [Ready, Age, Reason, Message]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            identityRef:
              properties: *id041
              required: [kind, name]
              type: object
            image:
              properties:
                url: {maxLength: 4096, pattern: '^https?://\S+$', type: string}
                createOpts:
                  properties:
                    name: {maxLength: 255, minLength: 1, type: string}
                    id: {pattern: '^([0-9a-fA-F-]{32,36})?$', type: string}
                    visibility: {maxLength: 255, type: string}
                    os_hidden: {type: boolean}
                    tags:
                      items: {maxLength: 255, type: string}
                      maxItems: 128
                      type: array
                    container_format: {maxLength: 255, type: string}
                    disk_format: {maxLength: 255, type: string}
                    min_disk: {type: integer}
                    min_ram: {type: integer}
                    protected: {type: boolean}
                    properties:
                      type: object
                      maxProperties: 100
                      additionalProperties: {type: string}
                  required: [name]
                  type: object
              required: [url, createOpts]
              type: object
          required: [identityRef, image]
          type: object
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id039
            ready: {type: boolean}
            imageID: {type: string}
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
helmops.fleet.cattle.io:
  scope: Namespaced
  names:
    kind: HelmOp
    listKind: HelmOpList
    plural: helmops
    singular: helmop
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Repo, Chart, Version, BundleDeployments-Ready, Status]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            createNamespace: {type: boolean}
            namespaceLabels: *id042
            namespaceAnnotations:
              maxProperties: 100
              type: object
              additionalProperties: {type: string}
            allowedTargetNamespaceSelector: *id005
            downstreamResources: &id044
              items:
                properties:
                  kind: {pattern: '^([Ss]ecret|[Cc]onfig[Mm]ap)$', type: string}
                  name: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                required: [kind, name]
                type: object
              maxItems: 50
              type: array
            deleteCRDResources: {default: false, type: boolean}
            forceSyncGeneration: {default: 0, type: integer}
            correctDrift: &id045
              properties:
                enabled: {default: false, type: boolean}
                force: {default: false, type: boolean}
                keepFailHistory: {default: false, type: boolean}
              type: object
            diff: &id046
              properties:
                comparePatches:
                  items:
                    properties:
                      apiVersion: {default: '', maxLength: 2048, type: string}
                      kind: {default: '', maxLength: 2048, type: string}
                      namespace: {default: '', maxLength: 2048, type: string}
                      name: {default: '', maxLength: 2048, type: string}
                      operations:
                        items:
                          properties:
                            op:
                              enum: [remove, ignore]
                              type: string
                            path: {default: '', maxLength: 2048, pattern: '^(/([^~]|~[01])*)?$', type: string}
                            value: {default: '', type: string}
                          required: [op]
                          type: object
                        maxItems: 100
                        type: array
                      jsonPointers:
                        items: {maxLength: 2048, pattern: '^(/([^~]|~[01])*)?$', type: string}
                        maxItems: 100
                        type: array
                    type: object
                  maxItems: 200
                  type: array
              type: object
            ignore: &id047
              properties:
                conditions:
                  items:
                    type: object
                    additionalProperties: {type: string}
                  maxItems: 100
                  type: array
              type: object
            keepResources: {default: false, type: boolean}
            deleteNamespace: {default: false, type: boolean}
            helm: &id048
              properties:
                valuesFrom: &id052
                  items:
                    properties:
                      configMapKeyRef: &id043
                        properties:
                          name: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                          namespace: {default: '', maxLength: 63, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$', type: string}
                          key: {default: '', maxLength: 2048, type: string}
                        required: [name]
                        type: object
                      secretKeyRef: *id043
                    type: object
                  maxItems: 50
                  type: array
                timeoutSeconds: {default: 0, maximum: 3600, type: integer}
                waitForJobs: {default: false, type: boolean}
                atomic: {default: false, type: boolean}
                force: {default: false, type: boolean}
                takeOwnership: {default: false, type: boolean}
                maxHistory: {default: 0, maximum: 100, minimum: 0, type: integer}
                skipSchemaValidation: {default: false, type: boolean}
                repo: {default: '', maxLength: 2048, type: string}
                chart: {default: '', maxLength: 2048, type: string}
                version: {default: '', maxLength: 2048, type: string}
                releaseName: {default: '', maxLength: 53, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$', type: string}
                values: {type: object, x-kubernetes-preserve-unknown-fields: true}
                templateValues:
                  maxProperties: 200
                  type: object
                  additionalProperties: {type: string}
                disablePreProcess: {default: false, type: boolean}
                disableDNS: {default: false, type: boolean}
                valuesFiles:
                  items: {type: string}
                  type: array
                disableDependencyUpdate: {default: false, type: boolean}
              type: object
            defaultNamespace: {default: '', maxLength: 63, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$', type: string}
            namespace: {default: '', maxLength: 63, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$', type: string}
            serviceAccount: {default: '', type: string}
            kustomize: {type: object, x-kubernetes-preserve-unknown-fields: true}
            yaml: {type: object, x-kubernetes-preserve-unknown-fields: true}
            overwrites:
              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
              type: array
            targets:
              items:
                properties:
                  name: {default: '', maxLength: 2048, type: string}
                  clusterName: {default: '', maxLength: 2048, type: string}
                  clusterSelector: *id005
                  clusterGroup: {default: '', maxLength: 2048, type: string}
                  clusterGroupSelector: *id005
                  createNamespace: {type: boolean}
                  namespaceLabels: *id042
                  namespaceAnnotations:
                    maxProperties: 100
                    type: object
                    additionalProperties: {type: string}
                  allowedTargetNamespaceSelector: *id005
                  downstreamResources: *id044
                  deleteCRDResources: {default: false, type: boolean}
                  forceSyncGeneration: {default: 0, type: integer}
                  correctDrift: *id045
                  diff: *id046
                  ignore: *id047
                  keepResources: {default: false, type: boolean}
                  deleteNamespace: {default: false, type: boolean}
                  helm: *id048
                  defaultNamespace: {default: '', maxLength: 63, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$', type: string}
                  namespace: {default: '', maxLength: 63, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$', type: string}
                  serviceAccount: {default: '', type: string}
                  kustomize: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  yaml: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  overwrites:
                    items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    type: array
                  doNotDeploy: {default: false, type: boolean}
                type: object
              maxItems: 500
              type: array
            helmSecretName: {default: '', maxLength: 2048, type: string}
            insecureSkipTLSVerify: {default: false, type: boolean}
            pollingInterval:
              default: 0s
              maxLength: 64
              type: string
              rules: ["self.matches(r'^(?:\\+?(0|(([0-9]+(?:\\.[0-9]*)?|\\.[0-9]+)(ns|us|\xB5s|\u03BCs|ms|s|m|h))+))$')"]
            paused: {default: false, type: boolean}
            rolloutStrategy:
              properties:
                maxUnavailable: {pattern: '^[0-9]{1,9}%?$', x-kubernetes-int-or-string: true}
                maxUnavailablePartitions: {pattern: '^[0-9]{1,9}%?$', x-kubernetes-int-or-string: true}
                maxNew: {default: 50, minimum: 1, type: integer}
                autoPartitionSize: {pattern: '^[0-9]{1,9}%?$', x-kubernetes-int-or-string: true}
                autoPartitionThreshold: {default: 200, minimum: 0, type: integer}
                partitions:
                  items:
                    properties:
                      name: {default: '', maxLength: 2048, type: string}
                      clusterName: {default: '', maxLength: 2048, type: string}
                      clusterSelector: *id005
                      clusterGroup: {default: '', maxLength: 2048, type: string}
                      clusterGroupSelector: *id005
                      maxUnavailable: {pattern: '^[0-9]{1,9}%?$', x-kubernetes-int-or-string: true}
                    type: object
                  maxItems: 100
                  type: array
              type: object
            dependsOn:
              items:
                properties:
                  name: {default: '', maxLength: 2048, type: string}
                  selector: *id005
                  acceptedStates:
                    items:
                      enum: [ErrApplied, WaitApplied, Modified, OutOfSync, Pending, NotReady, Ready]
                      type: string
                    maxItems: 10
                    type: array
                type: object
              maxItems: 50
              type: array
            labels:
              maxProperties: 100
              type: object
              additionalProperties: {type: string}
            targetCustomizationMode:
              default: FirstMatch
              enum: [FirstMatch, AllMatches]
              type: string
            targetRestrictions:
              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
              type: array
            resources:
              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
              type: array
            contentsId: {default: '', type: string}
            helmOpOptions: {type: object, x-kubernetes-preserve-unknown-fields: true}
            valuesHash: {default: '', type: string}
          type: object
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: &id050
              items:
                properties:
                  type: {type: string}
                  status:
                    enum: ['True', 'False', Unknown]
                    type: string
                  reason: {type: string}
                  message: {type: string}
                  lastTransitionTime: {format: date-time, type: string}
                  observedGeneration: {type: integer}
                  lastUpdateTime: {format: date-time, type: string}
                required: [type, status, reason, message, lastTransitionTime]
                type: object
              type: array
              x-kubernetes-list-map-keys: [type]
              x-kubernetes-list-type: map
            summary: &id051
              properties:
                desiredReady: {type: integer}
                ready: {type: integer}
                notReady: {type: integer}
                pending: {type: integer}
                outOfSync: {type: integer}
                modified: {type: integer}
                waitApplied: {type: integer}
                errApplied: {type: integer}
                nonReadyResources:
                  items:
                    properties:
                      name: {type: string}
                      bundleState: {type: string}
                      message: {type: string}
                      nonReadyStatus: &id054
                        items:
                          properties:
                            apiVersion: {type: string}
                            kind: {type: string}
                            namespace: {type: string}
                            name: {type: string}
                            summary:
                              properties:
                                transitioning: {type: boolean}
                                error: {type: boolean}
                                message:
                                  items: {type: string}
                                  type: array
                              type: object
                          type: object
                        type: array
                      modifiedStatus: &id055
                        items:
                          properties:
                            apiVersion: {type: string}
                            kind: {type: string}
                            namespace: {type: string}
                            name: {type: string}
                            missing: {type: boolean}
                            exist: {type: boolean}
                            patch: {type: string}
                          type: object
                        type: array
                    type: object
                  type: array
              type: object
            resourceCounts: &id049
              properties:
                desiredReady: {type: integer}
                ready: {type: integer}
                notReady: {type: integer}
                modified: {type: integer}
                missing: {type: integer}
                waitApplied: {type: integer}
                unknown: {type: integer}
              type: object
            version: {type: string}
            lastPollingTriggered: {format: date-time, type: string}
            readyClusters: {type: integer}
            desiredReadyClusters: {type: integer}
            display:
              properties:
                readyBundleDeployments: {type: string}
                state: {type: string}
                message: {type: string}
                error: {type: boolean}
              type: object
            perClusterResourceCounts:
              type: object
              additionalProperties: *id049
            resources:
              items:
                properties:
                  apiVersion: {type: string}
                  kind: {type: string}
                  namespace: {type: string}
                  name: {type: string}
                  id: {type: string}
                  type: {type: string}
                  state: {type: string}
                  perClusterState:
                    type: object
                    additionalProperties:
                      items: {type: string}
                      type: array
                  incompleteState: {type: boolean}
                required: [perClusterState]
                type: object
              type: array
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
clustergroups.fleet.cattle.io:
  scope: Namespaced
  names:
    kind: ClusterGroup
    listKind: ClusterGroupList
    plural: clustergroups
    singular: clustergroup
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [Clusters-Ready, Bundles-Ready, Status]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            selector: *id005
          type: object
          default: {}
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id050
            summary: *id051
            resourceCounts: *id049
            clusterCount: {type: integer}
            nonReadyClusterCount: {type: integer}
            nonReadyClusters:
              items: {type: string}
              type: array
            display:
              properties:
                readyClusters: {type: string}
                readyBundles: {type: string}
                state: {type: string}
              type: object
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
addonreleases.ebbtide.io:
  scope: Namespaced
  names:
    kind: AddonRelease
    listKind: AddonReleaseList
    plural: addonreleases
    singular: addonrelease
    categories: [ebbtide]
  v1alpha1:
    subresources: [status]
    columns: [HelmOp, Cluster, Version, Revision, Ready, Reason, Message, Age]
    schema:
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}
        spec:
          properties:
            correctDrift: *id045
            diff: *id046
            ignore: *id047
            keepResources: {default: false, type: boolean}
            deleteNamespace: {default: false, type: boolean}
            helmOp: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
            cluster:
              properties:
                name: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', type: string}
                uid: {maxLength: 2048, type: string}
              required: [name, uid]
              type: object
            deployment:
              properties:
                valuesFrom: *id052
                timeoutSeconds: {default: 0, maximum: 3600, type: integer}
                waitForJobs: {default: false, type: boolean}
                atomic: {default: false, type: boolean}
                force: {default: false, type: boolean}
                takeOwnership: {default: false, type: boolean}
                maxHistory: {default: 0, maximum: 100, minimum: 0, type: integer}
                skipSchemaValidation: {default: false, type: boolean}
                createNamespace: {type: boolean}
                namespaceLabels: *id042
                namespaceAnnotations:
                  maxProperties: 100
                  type: object
                  additionalProperties: {type: string}
                allowedTargetNamespaceSelector: *id005
                downstreamResources: *id044
                deleteCRDResources: {default: false, type: boolean}
                forceSyncGeneration: {default: 0, type: integer}
                source:
                  properties:
                    repo: {default: '', maxLength: 2048, type: string}
                    chart: {default: '', maxLength: 2048, type: string}
                    version: {default: '', maxLength: 2048, type: string}
                    secretName: {default: '', maxLength: 2048, type: string}
                    insecure: {default: false, type: boolean}
                  type: object
                version: {maxLength: 2048, type: string}
                release: &id053
                  properties:
                    namespace: {maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$', type: string}
                    name: {maxLength: 53, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$', type: string}
                  required: [namespace, name]
                  type: object
                confined: {default: false, type: boolean}
                values: {maxLength: 524288, type: string}
              required: [source, version, release, values]
              type: object
            renderedFrom: {default: '', type: string}
            withheld:
              properties:
                state:
                  enum: [ErrApplied, OutOfSync, Pending]
                  type: string
                message: {type: string}
              required: [state, message]
              type: object
            uninstall: {default: false, type: boolean}
          required: [helmOp, cluster]
          type: object
        status:
          properties:
            observedGeneration: {type: integer}
            conditions: *id009
            state:
              enum: [ErrApplied, WaitApplied, Modified, OutOfSync, Pending, NotReady, Ready, Removed]
              type: string
            message: {type: string}
            assignment: {type: string}
            release: *id053
            revision: {type: integer}
            objects:
              items:
                properties:
                  apiVersion: {type: string}
                  kind: {type: string}
                  namespace: {type: string}
                  name: {type: string}
                type: object
              type: array
            unready: *id054
            modified: *id055
          type: object
          default: {observedGeneration: -1}
      required: [spec]
      type: object
