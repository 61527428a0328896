apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: indexpipelines.indexpipe.dev
spec:
  group: indexpipe.dev
  names:
    kind: IndexPipeline
    plural: indexpipelines
    shortNames:
    - ixp
    singular: indexpipeline
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.live.index
      name: Live
      type: string
    - jsonPath: .status.live.documents
      name: Documents
      type: integer
    - jsonPath: .status.live.lag
      name: Lag
      type: string
    - jsonPath: .status.conditions[?(@.type=="Verified")].status
      name: Verified
      type: string
    - jsonPath: .status.shadow.revision
      name: Shadow
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.consumers
      name: Consumers
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Keeps a search index equal to PostgreSQL or MySQL tables, and proves that it is.
        properties:
          spec:
            description: The tables, the index that is kept equal to them, and the services between.
            properties:
              backfill:
                description: The first load of a revision's index.
                properties:
                  rowsPerSecond:
                    description: 'The most root rows a second that it reads. Default: 100000.'
                    format: int32
                    maximum: 2147483647
                    minimum: 1.0
                    type: integer
                type: object
              connect:
                description: Your Kafka Connect cluster, with Debezium 3.7 or later. With neither url nor strimzi, the operator runs a worker.
                properties:
                  basicAuth:
                    description: Credentials for url.
                    properties:
                      password:
                        description: The user's password.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      username:
                        description: The user's name.
                        maxLength: 8192
                        type: string
                    required:
                    - password
                    - username
                    type: object
                  config:
                    additionalProperties:
                      maxLength: 8192
                      type: string
                    description: Further connector settings. Only keys that begin with database.ssl, driver. or producer.override. are taken.
                    maxProperties: 256
                    type: object
                    x-kubernetes-validations:
                    - message: keys must begin with database.ssl, driver. or producer.override.; the operator owns the rest
                      rule: self.all(k, k.startsWith('database.ssl') || k.startsWith('driver.') || k.startsWith('producer.override.'))
                  password:
                    description: A config-provider placeholder, such as ${dir:/secrets:password}, sent in place of the database password.
                    maxLength: 8192
                    pattern: ^\$\{[^}]+:[^}]+\}$
                    type: string
                  strimzi:
                    description: Write a Strimzi KafkaConnector resource, in place of calling the REST API.
                    properties:
                      cluster:
                        description: The name of a KafkaConnect in the pipeline's namespace.
                        maxLength: 63
                        minLength: 1
                        type: string
                    required:
                    - cluster
                    type: object
                  tls:
                    description: TLS settings for url.
                    properties:
                      ca:
                        description: PEM certificates of the authorities to trust.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      certificate:
                        description: A PEM client certificate, for mutual TLS.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      key:
                        description: Its PEM private key, not encrypted.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give both certificate and key, or neither
                      rule: has(self.certificate) == has(self.key)
                  url:
                    description: Its REST API. Credentials go in basicAuth.
                    maxLength: 8192
                    pattern: ^https?://[^@\s/?#]+(/[^\s?#]*)?$
                    type: string
                  worker:
                    description: The pod of the operator's own worker.
                    properties:
                      affinity:
                        description: As in a Pod.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      annotations:
                        additionalProperties:
                          maxLength: 8192
                          type: string
                        description: Further annotations.
                        maxProperties: 256
                        type: object
                      labels:
                        additionalProperties:
                          maxLength: 8192
                          type: string
                        description: Further labels.
                        maxProperties: 256
                        type: object
                      nodeSelector:
                        additionalProperties:
                          maxLength: 8192
                          type: string
                        description: As in a Pod.
                        maxProperties: 256
                        type: object
                      priorityClassName:
                        description: As in a Pod.
                        maxLength: 8192
                        type: string
                      resources:
                        description: The container's resources. An indexer requests 100m CPU and 128Mi by default; the worker 100m and 512Mi, up to 1Gi.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        description: As in a Pod.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 256
                        type: array
                      topologySpreadConstraints:
                        description: As in a Pod.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 256
                        type: array
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either url or strimzi
                  rule: '!(has(self.url) && has(self.strimzi))'
                - message: password goes with url or strimzi; remove it
                  rule: has(self.url) || has(self.strimzi) || !has(self.password)
                - message: worker is for the operator's own; remove it, or url and strimzi
                  rule: '!has(self.worker) || !(has(self.url) || has(self.strimzi))'
                - message: strimzi needs password, a placeholder such as ${secrets:namespace/name:key}, to keep the real one out of the KafkaConnector
                  rule: '!has(self.strimzi) || has(self.password)'
                - message: tls and basicAuth go with url; remove them
                  rule: has(self.url) || !(has(self.tls) || has(self.basicAuth))
              consumers:
                default: 1
                description: Indexer replicas for each revision. 0 pauses indexing.
                format: int32
                maximum: 256.0
                minimum: 0.0
                type: integer
              cutover:
                description: When the alias moves to a new index.
                properties:
                  accept:
                    description: Fields and forms in which an index that indexpipe did not build may differ without approval.
                    items:
                      properties:
                        field:
                          description: A field's path, such as payment.escrow. It covers all below it.
                          maxLength: 8192
                          minLength: 1
                          type: string
                        form:
                          description: 'NullOrAbsent, EmptyOrAbsent, SameInstant, NumberAsText or ListOrder: accepts that and no other difference.'
                          enum:
                          - NullOrAbsent
                          - EmptyOrAbsent
                          - SameInstant
                          - NumberAsText
                          - ListOrder
                          type: string
                        reason:
                          description: Why the difference is right.
                          maxLength: 8192
                          minLength: 1
                          type: string
                      required:
                      - reason
                      type: object
                      x-kubernetes-validations:
                      - message: give a field, a form or both
                        rule: has(self.field) || has(self.form)
                    maxItems: 256
                    type: array
                  approve:
                    description: The revision that a person has approved. It never overrides a failed proof.
                    maxLength: 63
                    type: string
                  maxLag:
                    description: 'The age of the oldest change not yet searchable at which Fresh turns false. Default: 60s.'
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  maxRejected:
                    description: 'How many rejected documents the gate lets pass. Default: 0.'
                    format: int64
                    minimum: 0.0
                    type: integer
                  pin:
                    description: Holds the alias on this revision or index.
                    maxLength: 255
                    type: string
                  policy:
                    description: 'Automatic (the default), or Manual: wait until approve names the revision.'
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  replaceIndex:
                    description: Allows replacing a concrete index that has the alias's name.
                    properties:
                      keepAs:
                        description: The name of the copy that is made before the index is replaced.
                        maxLength: 255
                        pattern: ^[^-_+.A-Z\\/*?"<>|\s,#:][^A-Z\\/*?"<>|\s,#:]*$
                        type: string
                    required:
                    - keepAs
                    type: object
                  rollbackWindow:
                    description: 'How long the former revision is kept current. Default: 24h.'
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  soak:
                    description: 'How long a proved shadow must stay right before it takes over from a live index. Default: 0s.'
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                type: object
              deletionPolicy:
                description: Retain (the default) keeps indices, cached vectors and changedAt history when the pipeline is deleted. Delete removes them.
                enum:
                - Retain
                - Delete
                type: string
              embeddings:
                description: Vectors for search by meaning. A new field, input, chunks, model, dimensions, parameters or maxCharacters builds a new revision.
                items:
                  description: A vector in each document, made from its text by a model. Each text is sent to the model once.
                  properties:
                    apiKey:
                      description: Sent as a bearer token.
                      properties:
                        key:
                          description: The key within it.
                          maxLength: 253
                          pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          type: string
                        secret:
                          description: The Secret's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - key
                      - secret
                      type: object
                    batchSize:
                      description: 'The most texts in one request. Default: 32.'
                      format: int32
                      maximum: 256.0
                      minimum: 1.0
                      type: integer
                    chunks:
                      description: Cuts the text into passages with a vector each. The field is then a nested list of {text, vector}.
                      properties:
                        overlap:
                          description: 'How many of those may repeat the end of the chunk before, up to half. Default: 0.'
                          format: int32
                          maximum: 16000.0
                          minimum: 0.0
                          type: integer
                        prefix:
                          description: Paths in the document, such as title. Their values are sent to the model before each chunk.
                          items:
                            maxLength: 255
                            minLength: 1
                            type: string
                          maxItems: 16
                          type: array
                        size:
                          description: 'The most characters in a chunk. Default: 800.'
                          format: int32
                          maximum: 32000.0
                          minimum: 50.0
                          type: integer
                      type: object
                    dimensions:
                      description: The length of its vectors.
                      format: int32
                      maximum: 4096.0
                      minimum: 1.0
                      type: integer
                    field:
                      description: The vector's name in the document.
                      maxLength: 255
                      minLength: 1
                      type: string
                    input:
                      description: Paths in the document, such as brand.name. Their values, joined by newlines, are the text.
                      items:
                        maxLength: 255
                        minLength: 1
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                    maxCharacters:
                      description: 'A longer text is cut to this many characters. Default: 8000.'
                      format: int32
                      maximum: 32000.0
                      minimum: 1.0
                      type: integer
                    model:
                      description: The model's name there.
                      maxLength: 255
                      minLength: 1
                      type: string
                    parameters:
                      description: 'Further members of each request, such as {input_type: passage}.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    shorten:
                      description: Has the server cut longer vectors to dimensions. Only for a model that is trained for that, as with Matryoshka.
                      type: boolean
                    textsPerSecond:
                      description: 'The most texts a second that a revision sends. Default: 1000.'
                      format: int32
                      maximum: 2147483647
                      minimum: 1.0
                      type: integer
                    tls:
                      description: TLS settings for an https url.
                      properties:
                        ca:
                          description: PEM certificates of the authorities to trust.
                          properties:
                            key:
                              description: The key within it.
                              maxLength: 253
                              pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                              type: string
                            secret:
                              description: The Secret's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - key
                          - secret
                          type: object
                        certificate:
                          description: A PEM client certificate, for mutual TLS.
                          properties:
                            key:
                              description: The key within it.
                              maxLength: 253
                              pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                              type: string
                            secret:
                              description: The Secret's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - key
                          - secret
                          type: object
                        key:
                          description: Its PEM private key, not encrypted.
                          properties:
                            key:
                              description: The key within it.
                              maxLength: 253
                              pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                              type: string
                            secret:
                              description: The Secret's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - key
                          - secret
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give both certificate and key, or neither
                        rule: has(self.certificate) == has(self.key)
                    url:
                      description: An OpenAI-compatible endpoint, such as https://models.example.com/v1/embeddings.
                      maxLength: 2048
                      pattern: ^https?://[^@\s/?#]+([/?][^\s#]*)?$
                      type: string
                  required:
                  - dimensions
                  - field
                  - input
                  - model
                  - url
                  type: object
                maxItems: 4
                type: array
              index:
                description: The index that readers query.
                properties:
                  alias:
                    description: The name that readers use. Each revision's index is named <alias>-<revision>.
                    maxLength: 200
                    pattern: ^[^-_+.A-Z\\/*?"<>|\s,#:][^A-Z\\/*?"<>|\s,#:]*$
                    type: string
                    x-kubernetes-validations:
                    - message: the alias cannot change; make a second pipeline for the new name
                      rule: self == oldSelf
                  aliases:
                    additionalProperties:
                      properties:
                        filter:
                          description: A query in the engine's DSL. Readers of the alias get only the documents that match it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        routing:
                          description: The route that its searches and reads go to.
                          maxLength: 512
                          minLength: 1
                          type: string
                      type: object
                    description: Further aliases by name, which move with the main one. An entry for the main one gives it a filter or routing.
                    maxProperties: 100
                    type: object
                  mappings:
                    description: Mappings that override the inferred ones, field by field.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  onReject:
                    description: What becomes of a document that cannot be brought up to date. Remove (the default) takes it out of the index until it can be built. Keep leaves its last good copy, with whatever permissions that shows.
                    enum:
                    - Remove
                    - Keep
                    type: string
                  refreshOnWrite:
                    description: 'Refresh after each batch of changes: less lag, for more work in the engine. Default: false.'
                    type: boolean
                  settings:
                    description: Index settings. A change to a static one builds a new revision.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - alias
                type: object
              indexer:
                description: Settings of the indexers' pods.
                properties:
                  affinity:
                    description: As in a Pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 8192
                      type: string
                    description: Further annotations.
                    maxProperties: 256
                    type: object
                  labels:
                    additionalProperties:
                      maxLength: 8192
                      type: string
                    description: Further labels.
                    maxProperties: 256
                    type: object
                  nodeSelector:
                    additionalProperties:
                      maxLength: 8192
                      type: string
                    description: As in a Pod.
                    maxProperties: 256
                    type: object
                  priorityClassName:
                    description: As in a Pod.
                    maxLength: 8192
                    type: string
                  resources:
                    description: The container's resources. An indexer requests 100m CPU and 128Mi by default; the worker 100m and 512Mi, up to 1Gi.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: The ServiceAccount of the indexers and the Connect worker. The chart must allow it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  sidecars:
                    description: Further containers beside each indexer and the Connect worker, such as a database proxy. The chart must allow them.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 256
                    type: array
                  tolerations:
                    description: As in a Pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 256
                    type: array
                  topologySpreadConstraints:
                    description: As in a Pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 256
                    type: array
                  volumes:
                    description: Volumes for the sidecars, as in a Pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 256
                    type: array
                type: object
              kafka:
                description: The Kafka cluster that Kafka Connect writes to.
                properties:
                  bootstrapServers:
                    description: Brokers as host:port, separated by commas.
                    maxLength: 8192
                    minLength: 1
                    type: string
                  maxMessageSize:
                    description: 'The largest change event. After a larger one, events carry keys only. Default: 32Mi, or what the brokers allow.'
                    maxLength: 12
                    pattern: ^[0-9]{1,7}(Ki|Mi|Gi|Ti)$
                    type: string
                  partitions:
                    description: 'Partitions of each topic, which is the most consumers that can be busy. It can only grow. Default: 12.'
                    format: int32
                    maximum: 256.0
                    minimum: 1.0
                    type: integer
                  replicationFactor:
                    description: 'Replicas of each new topic. Default: the brokers'' own.'
                    format: int32
                    maximum: 9.0
                    minimum: 1.0
                    type: integer
                  sasl:
                    description: Log in with SASL.
                    properties:
                      aws:
                        description: Who signs in, for AWS_MSK_IAM.
                        properties:
                          accessKeyId:
                            description: An access key's id.
                            properties:
                              key:
                                description: The key within it.
                                maxLength: 253
                                pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secret:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secret
                            type: object
                          region:
                            description: The service's region, such as eu-west-1.
                            maxLength: 32
                            pattern: ^[a-z]+(-[a-z]+)+-[0-9]+$
                            type: string
                          roleArn:
                            description: An IAM role that trusts indexer.serviceAccountName as a web identity, as with IRSA.
                            maxLength: 2048
                            pattern: ^arn:[-a-z]+:iam::[0-9]{12}:role/\S+$
                            type: string
                          secretAccessKey:
                            description: Its secret.
                            properties:
                              key:
                                description: The key within it.
                                maxLength: 253
                                pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secret:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secret
                            type: object
                          sessionToken:
                            description: Its session token, if it is temporary.
                            properties:
                              key:
                                description: The key within it.
                                maxLength: 253
                                pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secret:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secret
                            type: object
                          stsUrl:
                            description: 'Where to assume the role, such as a VPC endpoint. Default: the region''s STS.'
                            maxLength: 8192
                            pattern: ^https?://[^@\s/?#]+(/[^\s?#]*)?$
                            type: string
                        required:
                        - region
                        type: object
                        x-kubernetes-validations:
                        - message: give either accessKeyId and secretAccessKey, or roleArn
                          rule: 'has(self.roleArn) ? !(has(self.accessKeyId) || has(self.secretAccessKey) || has(self.sessionToken)) : has(self.accessKeyId) && has(self.secretAccessKey)'
                      mechanism:
                        description: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM.
                        enum:
                        - PLAIN
                        - SCRAM-SHA-256
                        - SCRAM-SHA-512
                        - OAUTHBEARER
                        - AWS_MSK_IAM
                        type: string
                      oauth:
                        description: Where tokens come from, for OAUTHBEARER.
                        properties:
                          clientId:
                            description: The client's id.
                            maxLength: 8192
                            minLength: 1
                            type: string
                          clientSecret:
                            description: The client's secret.
                            properties:
                              key:
                                description: The key within it.
                                maxLength: 253
                                pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                type: string
                              secret:
                                description: The Secret's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - secret
                            type: object
                          extensions:
                            additionalProperties:
                              maxLength: 8192
                              pattern: ^[^,=\s]+$
                              type: string
                            description: SASL extensions, such as Confluent Cloud's logicalCluster and identityPoolId.
                            maxProperties: 16
                            type: object
                            x-kubernetes-validations:
                            - message: an extension's name has letters only
                              rule: self.all(k, k.matches('^[A-Za-z]+$'))
                          scope:
                            description: The scope to ask for.
                            maxLength: 8192
                            type: string
                          tokenUrl:
                            description: The identity provider's token endpoint.
                            maxLength: 8192
                            pattern: ^https?://[^@\s/?#]+(/[^\s?#]*)?$
                            type: string
                        required:
                        - clientId
                        - clientSecret
                        - tokenUrl
                        type: object
                      password:
                        description: The user's password.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      username:
                        description: The user's name, for PLAIN and SCRAM.
                        maxLength: 8192
                        type: string
                    required:
                    - mechanism
                    type: object
                    x-kubernetes-validations:
                    - message: give oauth with OAUTHBEARER, and only then
                      rule: has(self.oauth) == (self.mechanism == 'OAUTHBEARER')
                    - message: give aws with AWS_MSK_IAM, and only then
                      rule: has(self.aws) == (self.mechanism == 'AWS_MSK_IAM')
                    - message: give username and password with PLAIN and SCRAM, and only then
                      rule: has(self.username) == has(self.password) && has(self.password) != (self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM'])
                  tls:
                    description: Connect with TLS.
                    properties:
                      ca:
                        description: PEM certificates of the authorities to trust.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      certificate:
                        description: A PEM client certificate, for mutual TLS.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      key:
                        description: Its PEM private key, not encrypted.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give both certificate and key, or neither
                      rule: has(self.certificate) == has(self.key)
                required:
                - bootstrapServers
                type: object
                x-kubernetes-validations:
                - message: 'AWS_MSK_IAM needs TLS; add tls: {}'
                  rule: '!has(self.sasl) || !has(self.sasl.aws) || has(self.tls)'
              search:
                description: Elasticsearch 8 or 9, or OpenSearch 2.12 or later.
                properties:
                  apiKey:
                    description: An Elasticsearch API key, in its encoded form.
                    properties:
                      key:
                        description: The key within it.
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      secret:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - secret
                    type: object
                  aws:
                    description: Sign requests with SigV4, for a domain of Amazon OpenSearch Service.
                    properties:
                      accessKeyId:
                        description: An access key's id.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      region:
                        description: The service's region, such as eu-west-1.
                        maxLength: 32
                        pattern: ^[a-z]+(-[a-z]+)+-[0-9]+$
                        type: string
                      roleArn:
                        description: An IAM role that trusts indexer.serviceAccountName as a web identity, as with IRSA.
                        maxLength: 2048
                        pattern: ^arn:[-a-z]+:iam::[0-9]{12}:role/\S+$
                        type: string
                      secretAccessKey:
                        description: Its secret.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      sessionToken:
                        description: Its session token, if it is temporary.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      stsUrl:
                        description: 'Where to assume the role, such as a VPC endpoint. Default: the region''s STS.'
                        maxLength: 8192
                        pattern: ^https?://[^@\s/?#]+(/[^\s?#]*)?$
                        type: string
                    required:
                    - region
                    type: object
                    x-kubernetes-validations:
                    - message: give either accessKeyId and secretAccessKey, or roleArn
                      rule: 'has(self.roleArn) ? !(has(self.accessKeyId) || has(self.secretAccessKey) || has(self.sessionToken)) : has(self.accessKeyId) && has(self.secretAccessKey)'
                  basicAuth:
                    description: A user and password.
                    properties:
                      password:
                        description: The user's password.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      username:
                        description: The user's name.
                        maxLength: 8192
                        type: string
                    required:
                    - password
                    - username
                    type: object
                  tls:
                    description: TLS settings for an https url.
                    properties:
                      ca:
                        description: PEM certificates of the authorities to trust.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      certificate:
                        description: A PEM client certificate, for mutual TLS.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      key:
                        description: Its PEM private key, not encrypted.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give both certificate and key, or neither
                      rule: has(self.certificate) == has(self.key)
                  url:
                    description: Its REST API. Credentials go in basicAuth or apiKey.
                    maxLength: 8192
                    pattern: ^https?://[^@\s/?#]+(/[^\s?#]*)?$
                    type: string
                required:
                - url
                type: object
                x-kubernetes-validations:
                - message: give basicAuth or apiKey, not both
                  rule: '!(has(self.basicAuth) && has(self.apiKey))'
                - message: aws takes the place of basicAuth and apiKey; remove them
                  rule: '!has(self.aws) || !(has(self.basicAuth) || has(self.apiKey))'
              source:
                description: The database that the documents come from.
                properties:
                  mysql:
                    description: MySQL 8.0 or 8.4, with a row-based binary log and GTIDs.
                    properties:
                      ca:
                        description: The PEM certificate of the authority that signed the servers' certificates.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      connectionsPerIndexer:
                        description: 'The most connections that one indexer opens to each server. Default: 2.'
                        format: int32
                        maximum: 8.0
                        minimum: 1.0
                        type: integer
                      replicaFallback:
                        description: 'Read the primary while the replica is behind or away. Default: wait for the replica.'
                        type: boolean
                      replicaUri:
                        description: A replica's URI. When given, documents are read there.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      uri:
                        description: The primary's URI, as mysql://user:password@host:3306/database. It must not lead through a connection pooler.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                    required:
                    - uri
                    type: object
                  postgres:
                    description: PostgreSQL 14 or later, with wal_level=logical.
                    properties:
                      ca:
                        description: The PEM certificate of the authority that signed the servers' certificates.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      connectionsPerIndexer:
                        description: 'The most connections that one indexer opens to each server. Default: 2.'
                        format: int32
                        maximum: 8.0
                        minimum: 1.0
                        type: integer
                      publication:
                        description: 'A publication that a DBA keeps, which is then only checked. Default: the operator makes its own.'
                        maxLength: 63
                        pattern: ^[a-z_][a-z0-9_]*$
                        type: string
                      replicaFallback:
                        description: 'Read the primary while the replica is behind, promoted or away. Default: wait for the replica.'
                        type: boolean
                      replicaUri:
                        description: A physical standby's libpq URI. When given, documents are read there.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      slot:
                        description: Limits on the replication slot.
                        properties:
                          dropOverBudget:
                            description: |-
                              True drops the slot as soon as it passes its budget, and false never does. A sweep follows a drop.
                              Default: it is dropped if it is over its budget and not catching up.
                            type: boolean
                          walBudget:
                            description: 'How much WAL the slot may retain before SlotHealthy turns false. Default: 10Gi.'
                            maxLength: 12
                            pattern: ^[0-9]{1,7}(Ki|Mi|Gi|Ti)$
                            type: string
                        type: object
                      uri:
                        description: The primary's libpq URI. It must not lead through a transaction pooler.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                    required:
                    - uri
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either postgres or mysql
                  rule: has(self.postgres) != has(self.mysql)
              suspend:
                description: Freezes the operator's changes. Indexers keep running.
                type: boolean
              sweep:
                description: The periodic comparison with the source, which repairs what it finds.
                properties:
                  continuous:
                    description: Sweeps without pause, in place of every.
                    properties:
                      rowsPerSecond:
                        description: The root rows a second that it compares. A verification, or a sweep for a gap or a request, is not held to it.
                        format: int32
                        maximum: 2147483647
                        minimum: 1.0
                        type: integer
                    required:
                    - rowsPerSecond
                    type: object
                  every:
                    description: 'The time between sweeps; 0s turns the schedule off. Default: 12h.'
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  rowsPerSecond:
                    description: 'The most root rows a second that a sweep or a verification reads. Default: 100000.'
                    format: int32
                    maximum: 2147483647
                    minimum: 1.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: continuous takes the place of every; remove one
                  rule: '!(has(self.every) && has(self.continuous))'
              tables:
                description: 'The document. The first entry is the root: one row, one document.'
                items:
                  description: One table's part in the document.
                  properties:
                    aggregates:
                      additionalProperties:
                        maxLength: 8192
                        type: string
                      description: '`field: aggregate expression` over all matching rows, whatever limit says. They land in the parent.'
                      maxProperties: 256
                      type: object
                    ancestors:
                      additionalProperties:
                        maxLength: 8192
                        type: string
                      description: '`{id: parent_id}`: the joined row and all above it, topmost first.'
                      maxProperties: 256
                      type: object
                    as:
                      description: 'The field''s name in its parent. Default: name.'
                      maxLength: 255
                      minLength: 1
                      type: string
                    changedAt:
                      additionalProperties:
                        properties:
                          column:
                            description: The column to watch.
                            maxLength: 63
                            minLength: 1
                            type: string
                          initial:
                            description: 'A date or timestamp column, copied once for rows that are older than the pipeline. Default: null.'
                            maxLength: 63
                            minLength: 1
                            type: string
                        required:
                        - column
                        type: object
                      description: '`field: {column, initial}`: when that column last changed its value.'
                      maxProperties: 256
                      type: object
                    columns:
                      description: Columns to index under their own names.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 1024
                      type: array
                    fields:
                      additionalProperties:
                        maxLength: 8192
                        type: string
                      description: '`field: SQL expression` over this table''s columns, child.field of a direct child, and parent.column.'
                      maxProperties: 256
                      type: object
                    follows:
                      description: How changes in a table reach this entry's rows, where that cannot be inferred from the view or the query.
                      items:
                        description: How one table's changes reach an entry's rows. Give one of join, all and poll.
                        properties:
                          all:
                            description: Any change in the table may touch every document, as with settings and rates.
                            type: boolean
                          join:
                            additionalProperties:
                              maxLength: 8192
                              type: string
                            description: '`{this table''s column: the entry''s column}`, as in any join.'
                            maxProperties: 256
                            type: object
                          poll:
                            description: The table gives no events, as a materialised view does not. Compare and repair all documents this often.
                            maxLength: 40
                            pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                            type: string
                          table:
                            description: '`table` or `schema.table`, spelt as stored and without quotes.'
                            maxLength: 128
                            minLength: 1
                            type: string
                          via:
                            description: Another table in this list. `join` then refers to that table's columns.
                            maxLength: 128
                            minLength: 1
                            type: string
                        required:
                        - table
                        type: object
                      maxItems: 64
                      type: array
                    functions:
                      description: Functions of yours that the entry may call although they read tables. List those tables under follows.
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                    hidden:
                      description: The entry, its aggregates and all below it add nothing to the document, and are there for expressions, or for a transform to be told of their changes.
                      type: boolean
                    id:
                      description: 'Root only: unique NOT NULL columns to use as the document id. Default: the table''s key. A view or a query has none.'
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 16
                      minItems: 1
                      type: array
                    idFormat:
                      description: 'Root only: a template for the document''s id, such as issue_{id}. Its columns must be unique and NOT NULL.'
                      maxLength: 512
                      minLength: 1
                      type: string
                    join:
                      additionalProperties:
                        maxLength: 8192
                        type: string
                      description: |-
                        `{own column: parent's column}`. Either may be an expression over its table, or an array, which means "any
                        of". Default: the one foreign key between the two tables.
                      maxProperties: 256
                      type: object
                    limit:
                      description: The most rows in the list.
                      format: int32
                      maximum: 100000.0
                      minimum: 1.0
                      type: integer
                    name:
                      description: A handle that is unique among the entries.
                      maxLength: 128
                      minLength: 1
                      type: string
                    omit:
                      description: 'Root only: Nulls, EmptyLists or both. Such members are left out at any depth, but not inside JSON values.'
                      items:
                        enum:
                        - Nulls
                        - EmptyLists
                        type: string
                      maxItems: 2
                      type: array
                    orderBy:
                      description: Sort expressions, each with an optional asc, desc, nulls first or nulls last. The table's key breaks ties.
                      items:
                        maxLength: 8192
                        type: string
                      maxItems: 16
                      type: array
                    parent:
                      description: 'The name of the entry that this one hangs from. Default: the root.'
                      maxLength: 128
                      minLength: 1
                      type: string
                    plainText:
                      description: Text fields of this entry whose HTML is turned into plain text.
                      items:
                        maxLength: 255
                        type: string
                      maxItems: 64
                      type: array
                    poll:
                      description: Compare and repair all documents this often, for rows that change with no event. Allows any use of the clock.
                      maxLength: 40
                      pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                      type: string
                    query:
                      description: One SELECT, in place of table. Its rows serve like a table's.
                      maxLength: 65536
                      minLength: 1
                      type: string
                    required:
                      description: The parent row counts only if this entry has a row.
                      type: boolean
                    retention:
                      description: 'Root only: older rows leave the index.'
                      properties:
                        column:
                          description: A date or timestamp column. Rows in which it is null are kept.
                          maxLength: 63
                          minLength: 1
                          type: string
                        keep:
                          description: How long a row stays, such as 365d.
                          maxLength: 40
                          pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                          type: string
                      required:
                      - column
                      - keep
                      type: object
                    routing:
                      description: 'Root only: a template for the document''s routing, such as project_{project_id}. A null means no routing.'
                      maxLength: 512
                      minLength: 1
                      type: string
                    shape:
                      description: 'Object (the default: one row, or null), List, or Flat (one row''s fields, in the parent).'
                      enum:
                      - Object
                      - List
                      - Flat
                      type: string
                    spread:
                      description: JSON fields whose members land in the object itself, in their place. A declared field wins.
                      items:
                        maxLength: 255
                        type: string
                      maxItems: 64
                      type: array
                    table:
                      description: A table or a view, as `name` or `schema.name`, spelt as stored and without quotes.
                      maxLength: 128
                      minLength: 1
                      type: string
                    through:
                      description: A junction table between the parent and this table. `join` then refers to the junction's columns.
                      properties:
                        join:
                          additionalProperties:
                            maxLength: 8192
                            type: string
                          description: '`{junction''s column: parent''s column}`. Default: the one foreign key between the two.'
                          maxProperties: 256
                          type: object
                        table:
                          description: The junction, as `table` or `schema.table`.
                          maxLength: 128
                          minLength: 1
                          type: string
                        where:
                          description: An SQL condition that the junction's rows must meet.
                          maxLength: 8192
                          type: string
                      required:
                      - table
                      type: object
                    value:
                      description: One SQL expression, in place of an object.
                      maxLength: 8192
                      type: string
                    where:
                      description: An SQL condition that rows must meet.
                      maxLength: 8192
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: an entry takes its rows from one place; give either table or query
                    rule: has(self.table) != has(self.query)
                  - message: value stands in place of an object; remove it, or remove columns, fields and changedAt
                    rule: '!has(self.value) || !(has(self.columns) || has(self.fields) || has(self.changedAt))'
                  - message: Flat needs field names; use fields in place of value, or remove shape
                    rule: '!has(self.value) || !has(self.shape) || self.shape != ''Flat'''
                  - message: 'ancestors gives many rows; set shape: List'
                    rule: '!has(self.ancestors) || (has(self.shape) && self.shape == ''List'')'
                  - message: ancestors cannot go with through, where or orderBy; remove them
                    rule: '!has(self.ancestors) || !(has(self.through) || has(self.where) || has(self.orderBy))'
                  - message: 'limit applies to a list; set shape: List, or remove limit'
                    rule: '!has(self.limit) || (has(self.shape) && self.shape == ''List'')'
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: give each entry its own name
                  rule: self.all(e, self.exists_one(o, o.name == e.name))
                - message: parent must be the name of another entry
                  rule: self.all(e, !has(e.parent) || self.exists(o, o.name == e.parent && o.name != e.name))
                - message: the first entry is the root; remove its parent, join, through, ancestors, value, aggregates, orderBy, limit and as
                  rule: size(self) == 0 || !(has(self[0].parent) || has(self[0].join) || has(self[0].through) || has(self[0].ancestors) || has(self[0].value) || has(self[0].aggregates) || has(self[0].orderBy) || has(self[0].limit) || has(self[0].__as__))
                - message: id and retention belong on the first entry, as do idFormat, routing and omit
                  rule: self.all(e, e.name == self[0].name || !(has(e.id) || has(e.retention) || has(e.idFormat) || has(e.routing) || has(e.omit)))
              transform:
                description: A service of yours that gets each document, and answers with the document to index.
                properties:
                  apiKey:
                    description: Sent as a bearer token.
                    properties:
                      key:
                        description: The key within it.
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      secret:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - secret
                    type: object
                  batchSize:
                    description: 'The most documents in one request. A slow service gets fewer. Default: 500.'
                    format: int32
                    maximum: 5000.0
                    minimum: 1.0
                    type: integer
                  concurrency:
                    description: 'The most requests that each indexer has open at once. Default: 2.'
                    format: int32
                    maximum: 16.0
                    minimum: 1.0
                    type: integer
                  documentsPerSecond:
                    description: 'The most documents a second that each indexer sends. Default: 100000.'
                    format: int32
                    maximum: 2147483647
                    minimum: 1.0
                    type: integer
                  tls:
                    description: TLS settings for an https url.
                    properties:
                      ca:
                        description: PEM certificates of the authorities to trust.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      certificate:
                        description: A PEM client certificate, for mutual TLS.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                      key:
                        description: Its PEM private key, not encrypted.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          secret:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - secret
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give both certificate and key, or neither
                      rule: has(self.certificate) == has(self.key)
                  url:
                    description: Where to post the documents, such as http://shop.shop.svc/search-documents.
                    maxLength: 2048
                    pattern: ^https?://[^@\s/?#]+([/?][^\s#]*)?$
                    type: string
                  version:
                    description: Stands for the service's code, and is sent with each request. A new one builds a new revision.
                    maxLength: 128
                    minLength: 1
                    type: string
                required:
                - url
                - version
                type: object
              verification:
                description: What verification checks besides every field of every document.
                properties:
                  checks:
                    description: Checks of your own, which share nothing with the document builder.
                    items:
                      description: With sql, two counts that must agree. Without it, a search that must succeed.
                      properties:
                        minHits:
                          description: 'The fewest documents that must match. Default: 0.'
                          format: int64
                          minimum: 0.0
                          type: integer
                        name:
                          description: Its name in reports.
                          maxLength: 63
                          minLength: 1
                          type: string
                        query:
                          description: 'A query in the engine''s DSL. Default: all documents.'
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        search:
                          description: The rest of a search request, such as sort and aggs, which must run without error.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        sql:
                          description: 'A query that returns one number: how many documents must match.'
                          maxLength: 8192
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                  countBy:
                    description: Report counts for each value or period of one field.
                    properties:
                      field:
                        description: A field's path in the document.
                        maxLength: 8192
                        type: string
                      interval:
                        description: 'Year, Month or Day, for a date. Default: one bucket for each value.'
                        enum:
                        - Year
                        - Month
                        - Day
                        type: string
                    required:
                    - field
                    type: object
                  ignoreFields:
                    description: Field paths, such as payment.escrow, that are not compared. A path covers all below it.
                    items:
                      maxLength: 8192
                      type: string
                    maxItems: 256
                    type: array
                  searches:
                    description: Real searches, which run on the live index and the shadow before a cut-over.
                    properties:
                      configMap:
                        description: A ConfigMap in the pipeline's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      key:
                        description: 'Its key, which has the body of one search request on each line. Default: searches.ndjson.'
                        maxLength: 253
                        minLength: 1
                        type: string
                      minOverlap:
                        description: 'The least mean share of the first ten hits that both indices must have in common. Default: 0.7.'
                        format: double
                        maximum: 1.0
                        minimum: 0.0
                        type: number
                      perSecond:
                        description: 'The most searches a second that each index gets. Default: 20.'
                        format: int32
                        maximum: 1000.0
                        minimum: 1.0
                        type: integer
                    required:
                    - configMap
                    type: object
                  spotChecks:
                    description: |-
                      Compare a sample of the live index with the source every 15s, and sweep if it differs.
                      Default: true, unless sweep.every is 0s.
                    type: boolean
                type: object
            required:
            - index
            - kafka
            - search
            - source
            - tables
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw.
            properties:
              binlog:
                description: MySQL's binary log, if the server removes it after a time.
                properties:
                  left:
                    description: How much longer it keeps what the connector has yet to read.
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  retention:
                    description: How long the server keeps it.
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                required:
                - left
                - retention
                type: object
              conditions:
                description: Ready, Serving, SourceValid, Capturing, SlotHealthy, Fresh and Verified; Reconciling or Stalled while true.
                items:
                  properties:
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the fix, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it was judged against.
                      format: int64
                      type: integer
                    reason:
                      description: A word for the cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: The condition's name.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              consumers:
                description: Indexer pods of the revision that selector selects.
                format: int32
                type: integer
              drift:
                description: The last time that documents differed from the source although no gap was open.
                properties:
                  cause:
                    description: The likeliest cause.
                    type: string
                  checked:
                    description: Source documents compared then. After a spot check these figures are of a sample.
                    format: int64
                    type: integer
                  count:
                    description: Times that drift has been found so far.
                    format: int64
                    type: integer
                  extra:
                    description: In the index, not in the source.
                    format: int64
                    type: integer
                  foundAt:
                    description: When it was last found.
                    type: string
                  mismatched:
                    description: In both, with different values.
                    format: int64
                    type: integer
                  missing:
                    description: In the source, not in the index.
                    format: int64
                    type: integer
                required:
                - cause
                - checked
                - count
                - extra
                - foundAt
                - mismatched
                - missing
                type: object
              gap:
                description: The last time that changes may have been lost.
                properties:
                  cause:
                    description: What opened the last one.
                    type: string
                  count:
                    description: Gaps so far.
                    format: int64
                    type: integer
                  open:
                    description: Whether some revision has yet to be swept.
                    type: boolean
                  openedAt:
                    description: When it was noticed.
                    type: string
                required:
                - cause
                - count
                - open
                - openedAt
                type: object
              live:
                description: The index that the alias points at.
                properties:
                  awaitingVectors:
                    description: 'With embeddings: documents that wait for a vector.'
                    format: int64
                    type: integer
                  backlog:
                    description: Change events and work items that wait in Kafka.
                    format: int64
                    type: integer
                  cutTexts:
                    description: 'With embeddings: documents whose text is cut, at maxCharacters, at the limit on chunks, or because the model refused it.'
                    format: int64
                    type: integer
                  documents:
                    description: Documents in it.
                    format: int64
                    type: integer
                  index:
                    description: The index's name.
                    type: string
                  keptUntil:
                    description: When a former revision will be removed.
                    type: string
                  lag:
                    description: At most this long ago, every change was searchable.
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  oldestUnchecked:
                    description: 'With sweep.continuous: every document has been compared with the source within this time.'
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  poll:
                    description: 'With poll: how often all documents are brought up to date, and when they last were.'
                    properties:
                      every:
                        description: The shortest poll in the spec.
                        maxLength: 40
                        pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                        type: string
                      lastFinishedAt:
                        description: When that poll ended.
                        type: string
                      lastStartedAt:
                        description: When the last finished poll began. The documents show all that is polled as of this time.
                        type: string
                      updated:
                        description: Documents that it wrote or removed.
                        format: int64
                        type: integer
                    required:
                    - every
                    type: object
                  progress:
                    description: The backfill, verification or sweep under way.
                    properties:
                      percent:
                        description: Work done, of 100. A comparison goes on after the last row, to look for extra documents.
                        format: int32
                        type: integer
                      remaining:
                        description: The time left at the pace so far.
                        maxLength: 40
                        pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                        type: string
                      rows:
                        description: Root rows done.
                        format: int64
                        type: integer
                      task:
                        description: Backfill, Verify or Sweep.
                        type: string
                      total:
                        description: Root rows in all, as the database estimates them.
                        format: int64
                        type: integer
                    required:
                    - percent
                    - rows
                    - task
                    - total
                    type: object
                  rejected:
                    description: Documents that are rejected; `indexpipe rejected` lists them.
                    format: int64
                    type: integer
                  revision:
                    description: Absent for an index that indexpipe did not build.
                    type: string
                  vectorLag:
                    description: How long the first of those has waited.
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  wasLive:
                    description: Set on a shadow that was live before, as after a rollback.
                    type: boolean
                required:
                - index
                type: object
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              previous:
                description: The index that was live before, to which a rollback returns. Absent if that is the shadow.
                properties:
                  awaitingVectors:
                    description: 'With embeddings: documents that wait for a vector.'
                    format: int64
                    type: integer
                  backlog:
                    description: Change events and work items that wait in Kafka.
                    format: int64
                    type: integer
                  cutTexts:
                    description: 'With embeddings: documents whose text is cut, at maxCharacters, at the limit on chunks, or because the model refused it.'
                    format: int64
                    type: integer
                  documents:
                    description: Documents in it.
                    format: int64
                    type: integer
                  index:
                    description: The index's name.
                    type: string
                  keptUntil:
                    description: When a former revision will be removed.
                    type: string
                  lag:
                    description: At most this long ago, every change was searchable.
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  oldestUnchecked:
                    description: 'With sweep.continuous: every document has been compared with the source within this time.'
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  poll:
                    description: 'With poll: how often all documents are brought up to date, and when they last were.'
                    properties:
                      every:
                        description: The shortest poll in the spec.
                        maxLength: 40
                        pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                        type: string
                      lastFinishedAt:
                        description: When that poll ended.
                        type: string
                      lastStartedAt:
                        description: When the last finished poll began. The documents show all that is polled as of this time.
                        type: string
                      updated:
                        description: Documents that it wrote or removed.
                        format: int64
                        type: integer
                    required:
                    - every
                    type: object
                  progress:
                    description: The backfill, verification or sweep under way.
                    properties:
                      percent:
                        description: Work done, of 100. A comparison goes on after the last row, to look for extra documents.
                        format: int32
                        type: integer
                      remaining:
                        description: The time left at the pace so far.
                        maxLength: 40
                        pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                        type: string
                      rows:
                        description: Root rows done.
                        format: int64
                        type: integer
                      task:
                        description: Backfill, Verify or Sweep.
                        type: string
                      total:
                        description: Root rows in all, as the database estimates them.
                        format: int64
                        type: integer
                    required:
                    - percent
                    - rows
                    - task
                    - total
                    type: object
                  rejected:
                    description: Documents that are rejected; `indexpipe rejected` lists them.
                    format: int64
                    type: integer
                  revision:
                    description: Absent for an index that indexpipe did not build.
                    type: string
                  vectorLag:
                    description: How long the first of those has waited.
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  wasLive:
                    description: Set on a shadow that was live before, as after a rollback.
                    type: boolean
                required:
                - index
                type: object
              reindex:
                description: The last finished reindex request.
                properties:
                  documents:
                    description: Documents that were built again, or removed if the source has none.
                    format: int64
                    type: integer
                  error:
                    description: Why it was not carried out in full.
                    type: string
                  finishedAt:
                    description: When it ended.
                    type: string
                  rejected:
                    description: Those of them that are rejected.
                    format: int64
                    type: integer
                required:
                - documents
                - finishedAt
                - rejected
                type: object
              requests:
                additionalProperties:
                  type: string
                description: The value of each request annotation (verify, sweep, rebuild, reindex, wait) that has been carried out.
                type: object
              selector:
                description: The label selector of those pods, for autoscalers.
                type: string
              shadow:
                description: The index that is being built or proved beside it.
                properties:
                  awaitingVectors:
                    description: 'With embeddings: documents that wait for a vector.'
                    format: int64
                    type: integer
                  backlog:
                    description: Change events and work items that wait in Kafka.
                    format: int64
                    type: integer
                  cutTexts:
                    description: 'With embeddings: documents whose text is cut, at maxCharacters, at the limit on chunks, or because the model refused it.'
                    format: int64
                    type: integer
                  documents:
                    description: Documents in it.
                    format: int64
                    type: integer
                  index:
                    description: The index's name.
                    type: string
                  keptUntil:
                    description: When a former revision will be removed.
                    type: string
                  lag:
                    description: At most this long ago, every change was searchable.
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  oldestUnchecked:
                    description: 'With sweep.continuous: every document has been compared with the source within this time.'
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  poll:
                    description: 'With poll: how often all documents are brought up to date, and when they last were.'
                    properties:
                      every:
                        description: The shortest poll in the spec.
                        maxLength: 40
                        pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                        type: string
                      lastFinishedAt:
                        description: When that poll ended.
                        type: string
                      lastStartedAt:
                        description: When the last finished poll began. The documents show all that is polled as of this time.
                        type: string
                      updated:
                        description: Documents that it wrote or removed.
                        format: int64
                        type: integer
                    required:
                    - every
                    type: object
                  progress:
                    description: The backfill, verification or sweep under way.
                    properties:
                      percent:
                        description: Work done, of 100. A comparison goes on after the last row, to look for extra documents.
                        format: int32
                        type: integer
                      remaining:
                        description: The time left at the pace so far.
                        maxLength: 40
                        pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                        type: string
                      rows:
                        description: Root rows done.
                        format: int64
                        type: integer
                      task:
                        description: Backfill, Verify or Sweep.
                        type: string
                      total:
                        description: Root rows in all, as the database estimates them.
                        format: int64
                        type: integer
                    required:
                    - percent
                    - rows
                    - task
                    - total
                    type: object
                  rejected:
                    description: Documents that are rejected; `indexpipe rejected` lists them.
                    format: int64
                    type: integer
                  revision:
                    description: Absent for an index that indexpipe did not build.
                    type: string
                  vectorLag:
                    description: How long the first of those has waited.
                    maxLength: 40
                    pattern: ^(0|([0-9]{1,6}(ms|s|m|h|d))+)$
                    type: string
                  wasLive:
                    description: Set on a shadow that was live before, as after a rollback.
                    type: boolean
                required:
                - index
                type: object
              slot:
                description: PostgreSQL's replication slot.
                properties:
                  name:
                    description: Its name in pg_replication_slots.
                    type: string
                  retainedWal:
                    description: WAL that the primary keeps for it.
                    maxLength: 12
                    pattern: ^[0-9]{1,7}(Ki|Mi|Gi|Ti)$
                    type: string
                  walBudget:
                    description: The most that it should keep.
                    maxLength: 12
                    pattern: ^[0-9]{1,7}(Ki|Mi|Gi|Ti)$
                    type: string
                required:
                - name
                - retainedWal
                - walBudget
                type: object
              spotCheck:
                description: The last spot check that found the live index equal to the source.
                properties:
                  checked:
                    description: Source documents compared.
                    format: int64
                    type: integer
                  checkedAt:
                    description: When the check began.
                    type: string
                  revision:
                    description: The revision that was checked.
                    type: string
                required:
                - checked
                - checkedAt
                - revision
                type: object
              stateEpoch:
                description: The version of the operator's stored state that this status describes.
                format: int64
                type: integer
              sweep:
                description: The last finished sweep.
                properties:
                  checked:
                    description: Source documents compared.
                    format: int64
                    type: integer
                  estimatedClocks:
                    description: changedAt values that are the time of a sweep, because the change itself was never seen.
                    format: int64
                    type: integer
                  expired:
                    description: Documents removed by retention.
                    format: int64
                    type: integer
                  extra:
                    description: Documents that should not have been there.
                    format: int64
                    type: integer
                  finishedAt:
                    description: When the sweep ended.
                    type: string
                  mismatched:
                    description: Documents that had wrong values.
                    format: int64
                    type: integer
                  missing:
                    description: Documents that were missing.
                    format: int64
                    type: integer
                  repaired:
                    description: 'Documents repaired: the sum of the next three.'
                    format: int64
                    type: integer
                  revision:
                    description: The revision that was swept.
                    type: string
                required:
                - checked
                - estimatedClocks
                - expired
                - extra
                - finishedAt
                - mismatched
                - missing
                - repaired
                - revision
                type: object
              verification:
                description: 'The last finished comparison: the shadow''s if there is one, else the live index''s.'
                properties:
                  checked:
                    description: Source documents compared.
                    format: int64
                    type: integer
                  extra:
                    description: In the index, not in the source.
                    format: int64
                    type: integer
                  failedChecks:
                    description: The names of the checks that failed or could not run.
                    items:
                      type: string
                    type: array
                  finishedAt:
                    description: When the comparison ended.
                    type: string
                  live:
                    description: How the live index differs, when a shadow was compared.
                    properties:
                      differing:
                        description: Documents that differ in substance, the missing and extra ones included.
                        format: int64
                        type: integer
                      extra:
                        description: In the live index, not in the source.
                        format: int64
                        type: integer
                      fields:
                        additionalProperties:
                          format: int64
                          type: integer
                        description: For each field's path, the documents that differ in its substance.
                        type: object
                      forms:
                        additionalProperties:
                          format: int64
                          type: integer
                        description: For each form, such as NullOrAbsent, the documents of another indexer's index that differ in it.
                        type: object
                      missing:
                        description: In the source, not in the live index.
                        format: int64
                        type: integer
                      sampled:
                        description: Set if these figures are of a sample, to the number of documents in it. Extra ones are then not looked for.
                        format: int64
                        type: integer
                    required:
                    - differing
                    - extra
                    - fields
                    - missing
                    type: object
                  mismatched:
                    description: In both, with different values.
                    format: int64
                    type: integer
                  missing:
                    description: In the source, not in the index.
                    format: int64
                    type: integer
                  revision:
                    description: The revision that was compared.
                    type: string
                  searches:
                    description: How searches differ between the live index and this revision, as compared before its cut-over.
                    properties:
                      compared:
                        description: Searches that were sent to both indices.
                        format: int64
                        type: integer
                      error:
                        description: Why the searches could not be compared.
                        type: string
                      generated:
                        description: The spec names no searches, so these were made from sampled documents. They hold up nothing.
                        type: boolean
                      leastOverlapLines:
                        description: The line numbers of those with the least overlap, the worst first.
                        items:
                          format: int64
                          type: integer
                        type: array
                      newlyEmpty:
                        description: Searches that find something in the live index, and nothing in this revision.
                        format: int64
                        type: integer
                      newlyEmptyLines:
                        description: The first line numbers of those that newly find nothing.
                        items:
                          format: int64
                          type: integer
                        type: array
                      newlyFailing:
                        description: Searches that work on the live index, and fail on this revision.
                        format: int64
                        type: integer
                      newlyFailingLines:
                        description: The first line numbers of those that newly fail.
                        items:
                          format: int64
                          type: integer
                        type: array
                      overlap:
                        description: The mean share of the first ten hits that both indices have in common.
                        format: double
                        type: number
                    required:
                    - compared
                    - generated
                    - newlyEmpty
                    - newlyFailing
                    type: object
                required:
                - checked
                - extra
                - finishedAt
                - mismatched
                - missing
                - revision
                type: object
              warnings:
                description: Things that work but should be fixed, such as a join column with no index.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: IndexPipeline
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.consumers
        statusReplicasPath: .status.consumers
      status: {}
