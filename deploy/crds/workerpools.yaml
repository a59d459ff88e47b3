# Generated from the types in api/v1 by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workerpools.poolwright.dev
spec:
  group: poolwright.dev
  names:
    categories:
    - poolwright
    kind: WorkerPool
    listKind: WorkerPoolList
    plural: workerpools
    singular: workerpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.backend
      name: Backend
      type: string
    - jsonPath: .status.nodes.current
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.outdated
      name: Outdated
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.action
      name: Action
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.cloudName
      name: Cloud name
      priority: 1
      type: string
    - jsonPath: .status.digest
      name: Digest
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A set of identically configured nodes in an existing cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Describes the pool.
            properties:
              asg:
                description: Runs the pool as a self-managed AWS Auto Scaling group.
                nullable: true
                properties:
                  accountID:
                    description: Makes Poolwright refuse credentials for any other
                      account.
                    nullable: true
                    type: string
                  bootstrap:
                    description: 'Says how a node joins the cluster. Default: the
                      way that `image.os` implies.'
                    nullable: true
                    properties:
                      bottlerocket:
                        description: Configures a Bottlerocket node.
                        nullable: true
                        properties:
                          cluster:
                            description: 'Says how to reach the cluster. Default:
                              read from EKS.'
                            nullable: true
                            properties:
                              certificateAuthority:
                                description: The cluster's CA, as PEM or as PEM in
                                  base64.
                                nullable: true
                                type: string
                              endpoint:
                                description: The API server's https URL.
                                nullable: true
                                type: string
                              serviceCIDR:
                                description: The range of Service addresses.
                                nullable: true
                                type: string
                            type: object
                          settings:
                            description: 'What goes under `settings` in its TOML,
                              as in `{kubernetes: {max-pods: 58}}`.'
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      custom:
                        description: Sends user data of your own.
                        nullable: true
                        properties:
                          userData:
                            description: Sent as it is, but for a byte order mark
                              or lone carriage returns that would keep a known format
                              from running. Required.
                            nullable: true
                            properties:
                              env:
                                description: 'Refused: the controller reads no environment
                                  variables for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no environment variables
                                    for a resource; use inline or secretRef
                                  rule: self == ''
                              file:
                                description: 'Refused: the controller reads no files
                                  for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no files for a resource;
                                    use inline or secretRef
                                  rule: self == ''
                              inline:
                                description: The text itself.
                                nullable: true
                                type: string
                              secretRef:
                                description: Names a key of a Secret in the pool's
                                  cluster.
                                nullable: true
                                properties:
                                  key:
                                    description: The key within the Secret. Required.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The Secret's name. Required.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The Secret''s namespace. Default:
                                      that of the kubeconfig context.'
                                    nullable: true
                                    type: string
                                type: object
                              template:
                                description: 'Expands the text like Terraform''s `templatefile`.
                                  Default: false.'
                                nullable: true
                                type: boolean
                              vars:
                                additionalProperties:
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The template's own variables, of any
                                  type.
                                nullable: true
                                type: object
                            type: object
                        type: object
                      ignition:
                        description: Configures a Flatcar or Fedora CoreOS node.
                        nullable: true
                        properties:
                          base:
                            description: A Butane or Ignition config to use in place
                              of the built-in worker config. Nothing is added to it.
                            nullable: true
                            properties:
                              env:
                                description: 'Refused: the controller reads no environment
                                  variables for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no environment variables
                                    for a resource; use inline or secretRef
                                  rule: self == ''
                              file:
                                description: 'Refused: the controller reads no files
                                  for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no files for a resource;
                                    use inline or secretRef
                                  rule: self == ''
                              inline:
                                description: The text itself.
                                nullable: true
                                type: string
                              secretRef:
                                description: Names a key of a Secret in the pool's
                                  cluster.
                                nullable: true
                                properties:
                                  key:
                                    description: The key within the Secret. Required.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The Secret's name. Required.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The Secret''s namespace. Default:
                                      that of the kubeconfig context.'
                                    nullable: true
                                    type: string
                                type: object
                              template:
                                description: 'Expands the text like Terraform''s `templatefile`.
                                  Default: false.'
                                nullable: true
                                type: boolean
                              vars:
                                additionalProperties:
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The template's own variables, of any
                                  type.
                                nullable: true
                                type: object
                            type: object
                          clusterDomain:
                            description: 'The cluster''s DNS domain. Default: `cluster.local`.'
                            nullable: true
                            type: string
                          kubeconfig:
                            description: Holds the API server's address and CA, and
                              the bootstrap token. Required, unless `base` is set.
                            nullable: true
                            properties:
                              env:
                                description: 'Refused: the controller reads no environment
                                  variables for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no environment variables
                                    for a resource; use inline or secretRef
                                  rule: self == ''
                              file:
                                description: 'Refused: the controller reads no files
                                  for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no files for a resource;
                                    use inline or secretRef
                                  rule: self == ''
                              inline:
                                description: The text itself.
                                nullable: true
                                type: string
                              secretRef:
                                description: Names a key of a Secret in the pool's
                                  cluster.
                                nullable: true
                                properties:
                                  key:
                                    description: The key within the Secret. Required.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The Secret's name. Required.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The Secret''s namespace. Default:
                                      that of the kubeconfig context.'
                                    nullable: true
                                    type: string
                                type: object
                              template:
                                description: 'Expands the text like Terraform''s `templatefile`.
                                  Default: false.'
                                nullable: true
                                type: boolean
                              vars:
                                additionalProperties:
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The template's own variables, of any
                                  type.
                                nullable: true
                                type: object
                            type: object
                          kubeletImage:
                            description: 'The kubelet''s container image. Without
                              a tag or digest it gets `kubernetesVersion` as its tag.
                              Default: `quay.io/poseidon/kubelet`.'
                            nullable: true
                            type: string
                          serviceCIDR:
                            description: 'The range of Service addresses, whose tenth
                              is cluster DNS. Default: `10.3.0.0/16`.'
                            nullable: true
                            type: string
                          snippets:
                            description: Butane or Ignition configs, merged over the
                              base in order.
                            items:
                              properties:
                                env:
                                  description: 'Refused: the controller reads no environment
                                    variables for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no environment variables
                                      for a resource; use inline or secretRef
                                    rule: self == ''
                                file:
                                  description: 'Refused: the controller reads no files
                                    for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no files for a resource;
                                      use inline or secretRef
                                    rule: self == ''
                                inline:
                                  description: The text itself.
                                  type: string
                                secretRef:
                                  description: Names a key of a Secret in the pool's
                                    cluster.
                                  properties:
                                    key:
                                      description: The key within the Secret. Required.
                                      type: string
                                    name:
                                      description: The Secret's name. Required.
                                      type: string
                                    namespace:
                                      description: 'The Secret''s namespace. Default:
                                        that of the kubeconfig context.'
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                template:
                                  description: 'Expands the text like Terraform''s
                                    `templatefile`. Default: false.'
                                  type: boolean
                                vars:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: The template's own variables, of any
                                    type.
                                  type: object
                              type: object
                            nullable: true
                            type: array
                          sshAuthorizedKeys:
                            description: May sign in as the user `core`.
                            items:
                              type: string
                            nullable: true
                            type: array
                          strict:
                            description: 'Makes any warning about a config an error.
                              Default: true.'
                            nullable: true
                            type: boolean
                          variant:
                            description: 'The operating system. Default: the one that
                              `image.os` names. Values: flatcar, fcos.'
                            nullable: true
                            pattern: ^(flatcar|fcos)?$
                            type: string
                        type: object
                      nodeadm:
                        description: Configures an Amazon Linux 2023 node.
                        nullable: true
                        properties:
                          cluster:
                            description: 'Says how to reach the cluster. Default:
                              read from EKS.'
                            nullable: true
                            properties:
                              certificateAuthority:
                                description: The cluster's CA, as PEM or as PEM in
                                  base64.
                                nullable: true
                                type: string
                              endpoint:
                                description: The API server's https URL.
                                nullable: true
                                type: string
                              serviceCIDR:
                                description: The range of Service addresses.
                                nullable: true
                                type: string
                            type: object
                          kubelet:
                            description: Tunes the kubelet.
                            nullable: true
                            properties:
                              config:
                                description: Holds KubeletConfiguration fields, merged
                                  over the image's.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              flags:
                                description: More command-line flags, each as `--name=value`.
                                items:
                                  type: string
                                nullable: true
                                type: array
                            type: object
                          parts:
                            description: More MIME parts, such as scripts, cloud-config
                              or NodeConfig.
                            items:
                              properties:
                                contentType:
                                  description: 'The MIME type. Default: what the first
                                    line implies.'
                                  type: string
                                env:
                                  description: 'Refused: the controller reads no environment
                                    variables for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no environment variables
                                      for a resource; use inline or secretRef
                                    rule: self == ''
                                file:
                                  description: 'Refused: the controller reads no files
                                    for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no files for a resource;
                                      use inline or secretRef
                                    rule: self == ''
                                inline:
                                  description: The text itself.
                                  type: string
                                secretRef:
                                  description: Names a key of a Secret in the pool's
                                    cluster.
                                  properties:
                                    key:
                                      description: The key within the Secret. Required.
                                      type: string
                                    name:
                                      description: The Secret's name. Required.
                                      type: string
                                    namespace:
                                      description: 'The Secret''s namespace. Default:
                                        that of the kubeconfig context.'
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                template:
                                  description: 'Expands the text like Terraform''s
                                    `templatefile`. Default: false.'
                                  type: boolean
                                vars:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: The template's own variables, of any
                                    type.
                                  type: object
                              type: object
                            nullable: true
                            type: array
                        type: object
                    type: object
                  capacityRebalance:
                    description: 'Lets AWS replace Spot nodes that are at risk of
                      interruption. Default: false.'
                    nullable: true
                    type: boolean
                  capacityReservation:
                    description: Launches into a reservation or a capacity block.
                    nullable: true
                    properties:
                      id:
                        description: The reservation's ID.
                        nullable: true
                        type: string
                    type: object
                  defaultCooldown:
                    description: 'The pause between simple scaling actions. Default:
                      `5m`.'
                    maximum: 0
                    minimum: 0
                    nullable: true
                    pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                    x-kubernetes-int-or-string: true
                  detailedMonitoring:
                    description: 'Sends metrics to CloudWatch each minute. Default:
                      false.'
                    nullable: true
                    type: boolean
                  efa:
                    description: 'Attaches an Elastic Fabric Adapter to each network
                      card that can have one. Default: false.'
                    nullable: true
                    type: boolean
                  healthCheckGracePeriod:
                    description: 'How long a new instance may fail health checks.
                      Default: `0s`.'
                    maximum: 0
                    minimum: 0
                    nullable: true
                    pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                    x-kubernetes-int-or-string: true
                  image:
                    description: Names the machine image. Required, unless `launchTemplate.version`
                      is set or the pool is on ocean.
                    nullable: true
                    properties:
                      channel:
                        description: 'The release channel of Flatcar (stable, beta,
                          alpha, lts) or Fedora CoreOS (stable, testing, next). Default:
                          `stable`.'
                        nullable: true
                        type: string
                      id:
                        description: An AMI ID.
                        nullable: true
                        type: string
                      lookup:
                        description: Takes the newest image whose name matches.
                        nullable: true
                        properties:
                          baseOS:
                            description: 'Fills `{{.BaseOS}}`. Default: `ubuntu-24.04`.'
                            nullable: true
                            type: string
                          format:
                            description: 'The name, with the wildcards `*` and `?`.
                              It may hold `{{.BaseOS}}` and `{{.K8sVersion}}`. Default:
                              `capa-ami-{{.BaseOS}}-?{{.K8sVersion}}-*`.'
                            nullable: true
                            type: string
                          owner:
                            description: The account that publishes the image, or
                              `self` or `amazon`. Required with a `format` of your
                              own; otherwise Cluster API's account.
                            nullable: true
                            type: string
                        type: object
                      os:
                        description: 'Takes the publisher''s newest image for the
                          machine types'' architecture. On eks, al2023, al2023-nvidia,
                          al2023-neuron and bottlerocket are EKS''s own images. Values:
                          al2023, al2023-nvidia, al2023-neuron, bottlerocket, flatcar,
                          fedora-coreos.'
                        nullable: true
                        pattern: ^(al2023|al2023-nvidia|al2023-neuron|bottlerocket|flatcar|fedora-coreos)?$
                        type: string
                      pinned:
                        description: Fixes the AMI, or on eks the release of EKS's
                          own image. `poolwright pin` writes it.
                        nullable: true
                        type: string
                      ssmParameter:
                        description: Names an SSM parameter that holds an AMI ID.
                        nullable: true
                        type: string
                    type: object
                  instanceProfile:
                    description: The name or ARN of the nodes' IAM instance profile.
                      Nodes that join an EKS cluster need one.
                    nullable: true
                    type: string
                  launchTemplate:
                    description: Names the template that Poolwright keeps, or an existing
                      one to use.
                    nullable: true
                    properties:
                      name:
                        description: 'The template''s name. Default: the pool''s name
                          in the cloud, and on eks `<cluster>/` before it.'
                        nullable: true
                        type: string
                      version:
                        description: Makes Poolwright use an existing template as
                          it is, and never change it. It is a number, `$Latest` or
                          `$Default`.
                        nullable: true
                        type: string
                    type: object
                  metadataOptions:
                    description: Secures the instance metadata service.
                    nullable: true
                    properties:
                      hopLimit:
                        description: '1 to 64; pods need 2 to reach the service. Default:
                          on eks, 1 with EKS''s Amazon Linux 2023 and otherwise 2.
                          Elsewhere, the account''s or the image''s.'
                        nullable: true
                        type: integer
                      httpTokens:
                        description: '`required` for IMDSv2 only, or `optional`. Default:
                          `required`. Values: required, optional.'
                        nullable: true
                        pattern: ^(required|optional)?$
                        type: string
                    type: object
                  placement:
                    description: Puts the nodes in a placement group.
                    nullable: true
                    properties:
                      groupName:
                        description: The name of an existing placement group.
                        nullable: true
                        type: string
                    type: object
                  profile:
                    description: 'Names the profile of the AWS configuration that
                      has the credentials for the pool''s account. It wins over keys
                      in the environment. Default: the environment''s credentials.'
                    nullable: true
                    type: string
                  publicIP:
                    description: 'Gives each node a public address, or none. Default:
                      the subnet''s setting.'
                    nullable: true
                    type: boolean
                  region:
                    description: The AWS region. Required.
                    nullable: true
                    type: string
                  roleARN:
                    description: A role in the pool's account, which Poolwright assumes
                      with `profile` or the environment's credentials. It is not the
                      nodes' role.
                    nullable: true
                    type: string
                  securityGroups:
                    description: Selects the nodes' security groups, within the subnets'
                      VPC. On eks they add to the cluster's own.
                    items:
                      properties:
                        id:
                          description: Picks one resource.
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Picks every resource that has all of these
                            tags. In a value, `*` stands for any run of characters.
                          type: object
                      type: object
                    nullable: true
                    type: array
                  sshKeyName:
                    description: Names an EC2 key pair.
                    nullable: true
                    type: string
                  subnets:
                    description: Selects the subnets that nodes launch in. Required,
                      except on ocean.
                    items:
                      properties:
                        id:
                          description: Picks one resource.
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Picks every resource that has all of these
                            tags. In a value, `*` stands for any run of characters.
                          type: object
                      type: object
                    nullable: true
                    type: array
                  targetGroups:
                    description: The ARNs of the load balancer target groups to join.
                    items:
                      type: string
                    nullable: true
                    type: array
                  volumes:
                    description: More disks.
                    items:
                      properties:
                        deviceName:
                          description: Where the disk is attached, such as /dev/xvdc.
                            Required.
                          type: string
                        encrypted:
                          description: 'Encrypts the disk, which on gke is always
                            so. Default: true.'
                          type: boolean
                        iops:
                          description: For AWS only. It is required for io1 and io2,
                            and defaults to 3000 for gp3.
                          type: integer
                        kmsKey:
                          description: 'The key: on AWS its ID, ARN or alias, and
                            on gke its name, as in `projects/P/locations/L/keyRings/R/cryptoKeys/K`.
                            Default: the cloud''s own.'
                          type: string
                        sizeGiB:
                          description: 'The size. Default: the image''s on asg and
                            eks, the Ocean cluster''s on ocean, and 100 on gke.'
                          type: integer
                        throughput:
                          description: 'In MiB/s, for gp3 only. Default: 125.'
                          type: integer
                        type:
                          description: 'The cloud''s disk type. On AWS: gp3 (the default),
                            gp2, io1, io2, st1, sc1 or standard. On gke: pd-standard,
                            pd-balanced, pd-ssd or hyperdisk-balanced; by default,
                            GKE''s choice for the machine type.'
                          type: string
                      required:
                      - deviceName
                      type: object
                    nullable: true
                    type: array
                type: object
              capacityType:
                description: 'How the machines are bought. Only gke has `preemptible`,
                  and only asg and eks have `capacityBlock`. Default: `onDemand`,
                  or the Ocean cluster''s. Values: onDemand, spot, preemptible, capacityBlock.'
                nullable: true
                pattern: ^(onDemand|spot|preemptible|capacityBlock)?$
                type: string
              cloudName:
                description: 'The pool''s name in the cloud. Default: `<cluster>-<name>`
                  on asg, else `<name>`.'
                nullable: true
                type: string
              cluster:
                description: The name of the cluster that the nodes join. Required.
                nullable: true
                type: string
              disk:
                description: The disk that holds pods and images.
                nullable: true
                properties:
                  encrypted:
                    description: 'Encrypts the disk, which on gke is always so. Default:
                      true.'
                    nullable: true
                    type: boolean
                  iops:
                    description: For AWS only. It is required for io1 and io2, and
                      defaults to 3000 for gp3.
                    nullable: true
                    type: integer
                  kmsKey:
                    description: 'The key: on AWS its ID, ARN or alias, and on gke
                      its name, as in `projects/P/locations/L/keyRings/R/cryptoKeys/K`.
                      Default: the cloud''s own.'
                    nullable: true
                    type: string
                  sizeGiB:
                    description: 'The size. Default: the image''s on asg and eks,
                      the Ocean cluster''s on ocean, and 100 on gke.'
                    nullable: true
                    type: integer
                  throughput:
                    description: 'In MiB/s, for gp3 only. Default: 125.'
                    nullable: true
                    type: integer
                  type:
                    description: 'The cloud''s disk type. On AWS: gp3 (the default),
                      gp2, io1, io2, st1, sc1 or standard. On gke: pd-standard, pd-balanced,
                      pd-ssd or hyperdisk-balanced; by default, GKE''s choice for
                      the machine type.'
                    nullable: true
                    type: string
                type: object
              eks:
                description: Runs the pool as an EKS managed node group.
                nullable: true
                properties:
                  accountID:
                    description: Makes Poolwright refuse credentials for any other
                      account.
                    nullable: true
                    type: string
                  bootstrap:
                    description: 'Says how a node joins the cluster. Default: the
                      way that `image.os` implies.'
                    nullable: true
                    properties:
                      bottlerocket:
                        description: Configures a Bottlerocket node.
                        nullable: true
                        properties:
                          cluster:
                            description: 'Says how to reach the cluster. Default:
                              read from EKS.'
                            nullable: true
                            properties:
                              certificateAuthority:
                                description: The cluster's CA, as PEM or as PEM in
                                  base64.
                                nullable: true
                                type: string
                              endpoint:
                                description: The API server's https URL.
                                nullable: true
                                type: string
                              serviceCIDR:
                                description: The range of Service addresses.
                                nullable: true
                                type: string
                            type: object
                          settings:
                            description: 'What goes under `settings` in its TOML,
                              as in `{kubernetes: {max-pods: 58}}`.'
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      custom:
                        description: Sends user data of your own.
                        nullable: true
                        properties:
                          userData:
                            description: Sent as it is, but for a byte order mark
                              or lone carriage returns that would keep a known format
                              from running. Required.
                            nullable: true
                            properties:
                              env:
                                description: 'Refused: the controller reads no environment
                                  variables for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no environment variables
                                    for a resource; use inline or secretRef
                                  rule: self == ''
                              file:
                                description: 'Refused: the controller reads no files
                                  for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no files for a resource;
                                    use inline or secretRef
                                  rule: self == ''
                              inline:
                                description: The text itself.
                                nullable: true
                                type: string
                              secretRef:
                                description: Names a key of a Secret in the pool's
                                  cluster.
                                nullable: true
                                properties:
                                  key:
                                    description: The key within the Secret. Required.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The Secret's name. Required.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The Secret''s namespace. Default:
                                      that of the kubeconfig context.'
                                    nullable: true
                                    type: string
                                type: object
                              template:
                                description: 'Expands the text like Terraform''s `templatefile`.
                                  Default: false.'
                                nullable: true
                                type: boolean
                              vars:
                                additionalProperties:
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The template's own variables, of any
                                  type.
                                nullable: true
                                type: object
                            type: object
                        type: object
                      ignition:
                        description: Configures a Flatcar or Fedora CoreOS node.
                        nullable: true
                        properties:
                          base:
                            description: A Butane or Ignition config to use in place
                              of the built-in worker config. Nothing is added to it.
                            nullable: true
                            properties:
                              env:
                                description: 'Refused: the controller reads no environment
                                  variables for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no environment variables
                                    for a resource; use inline or secretRef
                                  rule: self == ''
                              file:
                                description: 'Refused: the controller reads no files
                                  for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no files for a resource;
                                    use inline or secretRef
                                  rule: self == ''
                              inline:
                                description: The text itself.
                                nullable: true
                                type: string
                              secretRef:
                                description: Names a key of a Secret in the pool's
                                  cluster.
                                nullable: true
                                properties:
                                  key:
                                    description: The key within the Secret. Required.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The Secret's name. Required.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The Secret''s namespace. Default:
                                      that of the kubeconfig context.'
                                    nullable: true
                                    type: string
                                type: object
                              template:
                                description: 'Expands the text like Terraform''s `templatefile`.
                                  Default: false.'
                                nullable: true
                                type: boolean
                              vars:
                                additionalProperties:
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The template's own variables, of any
                                  type.
                                nullable: true
                                type: object
                            type: object
                          clusterDomain:
                            description: 'The cluster''s DNS domain. Default: `cluster.local`.'
                            nullable: true
                            type: string
                          kubeconfig:
                            description: Holds the API server's address and CA, and
                              the bootstrap token. Required, unless `base` is set.
                            nullable: true
                            properties:
                              env:
                                description: 'Refused: the controller reads no environment
                                  variables for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no environment variables
                                    for a resource; use inline or secretRef
                                  rule: self == ''
                              file:
                                description: 'Refused: the controller reads no files
                                  for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no files for a resource;
                                    use inline or secretRef
                                  rule: self == ''
                              inline:
                                description: The text itself.
                                nullable: true
                                type: string
                              secretRef:
                                description: Names a key of a Secret in the pool's
                                  cluster.
                                nullable: true
                                properties:
                                  key:
                                    description: The key within the Secret. Required.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The Secret's name. Required.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The Secret''s namespace. Default:
                                      that of the kubeconfig context.'
                                    nullable: true
                                    type: string
                                type: object
                              template:
                                description: 'Expands the text like Terraform''s `templatefile`.
                                  Default: false.'
                                nullable: true
                                type: boolean
                              vars:
                                additionalProperties:
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The template's own variables, of any
                                  type.
                                nullable: true
                                type: object
                            type: object
                          kubeletImage:
                            description: 'The kubelet''s container image. Without
                              a tag or digest it gets `kubernetesVersion` as its tag.
                              Default: `quay.io/poseidon/kubelet`.'
                            nullable: true
                            type: string
                          serviceCIDR:
                            description: 'The range of Service addresses, whose tenth
                              is cluster DNS. Default: `10.3.0.0/16`.'
                            nullable: true
                            type: string
                          snippets:
                            description: Butane or Ignition configs, merged over the
                              base in order.
                            items:
                              properties:
                                env:
                                  description: 'Refused: the controller reads no environment
                                    variables for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no environment variables
                                      for a resource; use inline or secretRef
                                    rule: self == ''
                                file:
                                  description: 'Refused: the controller reads no files
                                    for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no files for a resource;
                                      use inline or secretRef
                                    rule: self == ''
                                inline:
                                  description: The text itself.
                                  type: string
                                secretRef:
                                  description: Names a key of a Secret in the pool's
                                    cluster.
                                  properties:
                                    key:
                                      description: The key within the Secret. Required.
                                      type: string
                                    name:
                                      description: The Secret's name. Required.
                                      type: string
                                    namespace:
                                      description: 'The Secret''s namespace. Default:
                                        that of the kubeconfig context.'
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                template:
                                  description: 'Expands the text like Terraform''s
                                    `templatefile`. Default: false.'
                                  type: boolean
                                vars:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: The template's own variables, of any
                                    type.
                                  type: object
                              type: object
                            nullable: true
                            type: array
                          sshAuthorizedKeys:
                            description: May sign in as the user `core`.
                            items:
                              type: string
                            nullable: true
                            type: array
                          strict:
                            description: 'Makes any warning about a config an error.
                              Default: true.'
                            nullable: true
                            type: boolean
                          variant:
                            description: 'The operating system. Default: the one that
                              `image.os` names. Values: flatcar, fcos.'
                            nullable: true
                            pattern: ^(flatcar|fcos)?$
                            type: string
                        type: object
                      nodeadm:
                        description: Configures an Amazon Linux 2023 node.
                        nullable: true
                        properties:
                          cluster:
                            description: 'Says how to reach the cluster. Default:
                              read from EKS.'
                            nullable: true
                            properties:
                              certificateAuthority:
                                description: The cluster's CA, as PEM or as PEM in
                                  base64.
                                nullable: true
                                type: string
                              endpoint:
                                description: The API server's https URL.
                                nullable: true
                                type: string
                              serviceCIDR:
                                description: The range of Service addresses.
                                nullable: true
                                type: string
                            type: object
                          kubelet:
                            description: Tunes the kubelet.
                            nullable: true
                            properties:
                              config:
                                description: Holds KubeletConfiguration fields, merged
                                  over the image's.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              flags:
                                description: More command-line flags, each as `--name=value`.
                                items:
                                  type: string
                                nullable: true
                                type: array
                            type: object
                          parts:
                            description: More MIME parts, such as scripts, cloud-config
                              or NodeConfig.
                            items:
                              properties:
                                contentType:
                                  description: 'The MIME type. Default: what the first
                                    line implies.'
                                  type: string
                                env:
                                  description: 'Refused: the controller reads no environment
                                    variables for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no environment variables
                                      for a resource; use inline or secretRef
                                    rule: self == ''
                                file:
                                  description: 'Refused: the controller reads no files
                                    for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no files for a resource;
                                      use inline or secretRef
                                    rule: self == ''
                                inline:
                                  description: The text itself.
                                  type: string
                                secretRef:
                                  description: Names a key of a Secret in the pool's
                                    cluster.
                                  properties:
                                    key:
                                      description: The key within the Secret. Required.
                                      type: string
                                    name:
                                      description: The Secret's name. Required.
                                      type: string
                                    namespace:
                                      description: 'The Secret''s namespace. Default:
                                        that of the kubeconfig context.'
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                template:
                                  description: 'Expands the text like Terraform''s
                                    `templatefile`. Default: false.'
                                  type: boolean
                                vars:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: The template's own variables, of any
                                    type.
                                  type: object
                              type: object
                            nullable: true
                            type: array
                        type: object
                    type: object
                  capacityReservation:
                    description: Launches into a reservation or a capacity block.
                    nullable: true
                    properties:
                      id:
                        description: The reservation's ID.
                        nullable: true
                        type: string
                    type: object
                  detailedMonitoring:
                    description: 'Sends metrics to CloudWatch each minute. Default:
                      false.'
                    nullable: true
                    type: boolean
                  efa:
                    description: 'Attaches an Elastic Fabric Adapter to each network
                      card that can have one. Default: false.'
                    nullable: true
                    type: boolean
                  image:
                    description: Names the machine image. Required, unless `launchTemplate.version`
                      is set or the pool is on ocean.
                    nullable: true
                    properties:
                      channel:
                        description: 'The release channel of Flatcar (stable, beta,
                          alpha, lts) or Fedora CoreOS (stable, testing, next). Default:
                          `stable`.'
                        nullable: true
                        type: string
                      id:
                        description: An AMI ID.
                        nullable: true
                        type: string
                      lookup:
                        description: Takes the newest image whose name matches.
                        nullable: true
                        properties:
                          baseOS:
                            description: 'Fills `{{.BaseOS}}`. Default: `ubuntu-24.04`.'
                            nullable: true
                            type: string
                          format:
                            description: 'The name, with the wildcards `*` and `?`.
                              It may hold `{{.BaseOS}}` and `{{.K8sVersion}}`. Default:
                              `capa-ami-{{.BaseOS}}-?{{.K8sVersion}}-*`.'
                            nullable: true
                            type: string
                          owner:
                            description: The account that publishes the image, or
                              `self` or `amazon`. Required with a `format` of your
                              own; otherwise Cluster API's account.
                            nullable: true
                            type: string
                        type: object
                      os:
                        description: 'Takes the publisher''s newest image for the
                          machine types'' architecture. On eks, al2023, al2023-nvidia,
                          al2023-neuron and bottlerocket are EKS''s own images. Values:
                          al2023, al2023-nvidia, al2023-neuron, bottlerocket, flatcar,
                          fedora-coreos.'
                        nullable: true
                        pattern: ^(al2023|al2023-nvidia|al2023-neuron|bottlerocket|flatcar|fedora-coreos)?$
                        type: string
                      pinned:
                        description: Fixes the AMI, or on eks the release of EKS's
                          own image. `poolwright pin` writes it.
                        nullable: true
                        type: string
                      ssmParameter:
                        description: Names an SSM parameter that holds an AMI ID.
                        nullable: true
                        type: string
                    type: object
                  launchTemplate:
                    description: Names the template that Poolwright keeps, or an existing
                      one to use.
                    nullable: true
                    properties:
                      name:
                        description: 'The template''s name. Default: the pool''s name
                          in the cloud, and on eks `<cluster>/` before it.'
                        nullable: true
                        type: string
                      version:
                        description: Makes Poolwright use an existing template as
                          it is, and never change it. It is a number, `$Latest` or
                          `$Default`.
                        nullable: true
                        type: string
                    type: object
                  metadataOptions:
                    description: Secures the instance metadata service.
                    nullable: true
                    properties:
                      hopLimit:
                        description: '1 to 64; pods need 2 to reach the service. Default:
                          on eks, 1 with EKS''s Amazon Linux 2023 and otherwise 2.
                          Elsewhere, the account''s or the image''s.'
                        nullable: true
                        type: integer
                      httpTokens:
                        description: '`required` for IMDSv2 only, or `optional`. Default:
                          `required`. Values: required, optional.'
                        nullable: true
                        pattern: ^(required|optional)?$
                        type: string
                    type: object
                  nodeRepair:
                    description: Lets EKS replace nodes that stay unhealthy.
                    nullable: true
                    properties:
                      enabled:
                        description: 'Turns it on. Default: false.'
                        nullable: true
                        type: boolean
                    type: object
                  nodeRole:
                    description: The ARN of the nodes' IAM role. Required.
                    nullable: true
                    type: string
                  placement:
                    description: Puts the nodes in a placement group.
                    nullable: true
                    properties:
                      groupName:
                        description: The name of an existing placement group.
                        nullable: true
                        type: string
                    type: object
                  profile:
                    description: 'Names the profile of the AWS configuration that
                      has the credentials for the pool''s account. It wins over keys
                      in the environment. Default: the environment''s credentials.'
                    nullable: true
                    type: string
                  publicIP:
                    description: 'Gives each node a public address, or none. Default:
                      the subnet''s setting.'
                    nullable: true
                    type: boolean
                  region:
                    description: The AWS region. Required.
                    nullable: true
                    type: string
                  roleARN:
                    description: A role in the pool's account, which Poolwright assumes
                      with `profile` or the environment's credentials. It is not the
                      nodes' role.
                    nullable: true
                    type: string
                  securityGroups:
                    description: Selects the nodes' security groups, within the subnets'
                      VPC. On eks they add to the cluster's own.
                    items:
                      properties:
                        id:
                          description: Picks one resource.
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Picks every resource that has all of these
                            tags. In a value, `*` stands for any run of characters.
                          type: object
                      type: object
                    nullable: true
                    type: array
                  sshKeyName:
                    description: Names an EC2 key pair.
                    nullable: true
                    type: string
                  subnets:
                    description: Selects the subnets that nodes launch in. Required,
                      except on ocean.
                    items:
                      properties:
                        id:
                          description: Picks one resource.
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Picks every resource that has all of these
                            tags. In a value, `*` stands for any run of characters.
                          type: object
                      type: object
                    nullable: true
                    type: array
                  volumes:
                    description: More disks.
                    items:
                      properties:
                        deviceName:
                          description: Where the disk is attached, such as /dev/xvdc.
                            Required.
                          type: string
                        encrypted:
                          description: 'Encrypts the disk, which on gke is always
                            so. Default: true.'
                          type: boolean
                        iops:
                          description: For AWS only. It is required for io1 and io2,
                            and defaults to 3000 for gp3.
                          type: integer
                        kmsKey:
                          description: 'The key: on AWS its ID, ARN or alias, and
                            on gke its name, as in `projects/P/locations/L/keyRings/R/cryptoKeys/K`.
                            Default: the cloud''s own.'
                          type: string
                        sizeGiB:
                          description: 'The size. Default: the image''s on asg and
                            eks, the Ocean cluster''s on ocean, and 100 on gke.'
                          type: integer
                        throughput:
                          description: 'In MiB/s, for gp3 only. Default: 125.'
                          type: integer
                        type:
                          description: 'The cloud''s disk type. On AWS: gp3 (the default),
                            gp2, io1, io2, st1, sc1 or standard. On gke: pd-standard,
                            pd-balanced, pd-ssd or hyperdisk-balanced; by default,
                            GKE''s choice for the machine type.'
                          type: string
                      required:
                      - deviceName
                      type: object
                    nullable: true
                    type: array
                type: object
              extends:
                description: Names a PoolDefaults document to start from. Maps merge;
                  lists and one-of blocks replace; null drops an inherited value.
                nullable: true
                type: string
              gke:
                description: Runs the pool as a GKE node pool.
                nullable: true
                properties:
                  config:
                    description: Holds the nodes' settings that have no common field.
                    nullable: true
                    properties:
                      accelerators:
                        description: The GPUs of each node. An entry with a count
                          of 0 is dropped.
                        items:
                          properties:
                            acceleratorCount:
                              description: The number of cards.
                              type: integer
                            acceleratorType:
                              description: A name such as nvidia-l4, or a link to
                                one. Required.
                              type: string
                            gpuDriverInstallationConfig:
                              description: Chooses the driver that GKE installs.
                              properties:
                                gpuDriverVersion:
                                  description: 'DEFAULT, LATEST, SPECIFIC or INSTALLATION_DISABLED.
                                    Default: GKE''s choice.'
                                  type: string
                              type: object
                            gpuPartitionSize:
                              description: An NVIDIA MIG size, such as 1g.5gb.
                              type: string
                            gpuSharingConfig:
                              description: Lets several containers use one card.
                              properties:
                                gpuSharingStrategy:
                                  description: TIME_SHARING or MPS.
                                  type: string
                                maxSharedClientsPerGpu:
                                  description: The most containers on one card.
                                  type: integer
                              type: object
                          required:
                          - acceleratorType
                          type: object
                        nullable: true
                        type: array
                      advancedMachineFeatures:
                        description: Tunes the processors.
                        nullable: true
                        properties:
                          threadsPerCore:
                            description: '1 to turn simultaneous multithreading off.
                              Default: the processor''s most.'
                            nullable: true
                            type: integer
                        type: object
                      confidentialNodes:
                        description: Encrypts the machines' memory.
                        nullable: true
                        properties:
                          enabled:
                            description: 'Turns it on. Default: false.'
                            nullable: true
                            type: boolean
                        type: object
                      enableConfidentialStorage:
                        description: 'Puts the boot disk in confidential mode. Default:
                          false.'
                        nullable: true
                        type: boolean
                      ephemeralStorageConfig:
                        description: Puts ephemeral storage on local SSDs, by GKE's
                          beta setting.
                        nullable: true
                        properties:
                          localSsdCount:
                            description: The number of disks.
                            nullable: true
                            type: integer
                        type: object
                      ephemeralStorageLocalSsdConfig:
                        description: Puts ephemeral storage on local SSDs. On a machine
                          with a fixed number of them, 0 stands for that number.
                        nullable: true
                        properties:
                          localSsdCount:
                            description: The number of disks.
                            nullable: true
                            type: integer
                        type: object
                      fastSocket:
                        description: Uses NCCL Fast Socket.
                        nullable: true
                        properties:
                          enabled:
                            description: 'Turns it on. Default: false.'
                            nullable: true
                            type: boolean
                        type: object
                      gcfsConfig:
                        description: Turns on image streaming.
                        nullable: true
                        properties:
                          enabled:
                            description: 'Needs the image COS_CONTAINERD. Default:
                              the cluster''s node config default.'
                            nullable: true
                            type: boolean
                        type: object
                      gvnic:
                        description: Uses Google's virtual network card.
                        nullable: true
                        properties:
                          enabled:
                            description: 'Turns it on. Default: false.'
                            nullable: true
                            type: boolean
                        type: object
                      hostMaintenancePolicy:
                        description: Says when hosts are maintained.
                        nullable: true
                        properties:
                          maintenanceInterval:
                            description: AS_NEEDED or PERIODIC.
                            nullable: true
                            type: string
                        type: object
                      imageType:
                        description: 'The node image, in any letter case. Default:
                          `COS_CONTAINERD`.'
                        nullable: true
                        type: string
                      kubeletConfig:
                        description: Tunes the kubelet.
                        nullable: true
                        properties:
                          cpuCfsQuota:
                            description: 'Enforces CPU limits. Default: true.'
                            nullable: true
                            type: boolean
                          cpuCfsQuotaPeriod:
                            description: '1ms to 1s. Default: the kubelet''s.'
                            nullable: true
                            type: string
                          cpuManagerPolicy:
                            description: 'None or static. Default: `none`.'
                            nullable: true
                            type: string
                          podPidsLimit:
                            description: 'The most processes in a pod, 1024 to 4194303.
                              Default: GKE''s.'
                            nullable: true
                            type: integer
                        type: object
                      linuxNodeConfig:
                        description: Tunes the kernel.
                        nullable: true
                        properties:
                          cgroupMode:
                            description: 'CGROUP_MODE_V1 or CGROUP_MODE_V2. Default:
                              the image''s.'
                            nullable: true
                            type: string
                          sysctls:
                            additionalProperties:
                              nullable: true
                              type: string
                            description: Kernel parameters. GKE takes only those that
                              it lists.
                            nullable: true
                            type: object
                        type: object
                      localNvmeSsdBlockConfig:
                        description: Attaches local SSDs as raw block devices. On
                          a machine with a fixed number of them, 0 stands for that
                          number.
                        nullable: true
                        properties:
                          localSsdCount:
                            description: The number of disks.
                            nullable: true
                            type: integer
                        type: object
                      localSsdCount:
                        description: The number of local SSDs to attach with SCSI.
                        nullable: true
                        type: integer
                      loggingConfig:
                        description: Tunes the logging agent.
                        nullable: true
                        properties:
                          variantConfig:
                            description: Chooses the agent.
                            nullable: true
                            properties:
                              variant:
                                description: 'DEFAULT or MAX_THROUGHPUT. Default:
                                  the cluster''s node config default.'
                                nullable: true
                                type: string
                            type: object
                        type: object
                      metadata:
                        additionalProperties:
                          nullable: true
                          type: string
                        description: 'The machines'' Compute Engine metadata. GKE
                          adds `disable-legacy-endpoints: "true"`. Plans show no value
                          other than true or false.'
                        nullable: true
                        type: object
                      metadataFrom:
                        additionalProperties:
                          nullable: true
                          properties:
                            env:
                              description: 'Refused: the controller reads no environment
                                variables for a resource; use inline or secretRef.'
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: the controller reads no environment variables
                                  for a resource; use inline or secretRef
                                rule: self == ''
                            file:
                              description: 'Refused: the controller reads no files
                                for a resource; use inline or secretRef.'
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: the controller reads no files for a resource;
                                  use inline or secretRef
                                rule: self == ''
                            inline:
                              description: The text itself.
                              nullable: true
                              type: string
                            secretRef:
                              description: Names a key of a Secret in the pool's cluster.
                              nullable: true
                              properties:
                                key:
                                  description: The key within the Secret. Required.
                                  nullable: true
                                  type: string
                                name:
                                  description: The Secret's name. Required.
                                  nullable: true
                                  type: string
                                namespace:
                                  description: 'The Secret''s namespace. Default:
                                    that of the kubeconfig context.'
                                  nullable: true
                                  type: string
                              type: object
                            template:
                              description: 'Expands the text like Terraform''s `templatefile`.
                                Default: false.'
                              nullable: true
                              type: boolean
                            vars:
                              additionalProperties:
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              description: The template's own variables, of any type.
                              nullable: true
                              type: object
                          type: object
                        description: More metadata, with each value in a file, an
                          environment variable or a Secret. A change has the effect
                          that it has in `metadata`.
                        nullable: true
                        type: object
                      minCpuPlatform:
                        description: The oldest processor to use, such as `Intel Haswell`.
                        nullable: true
                        type: string
                      nodeGroup:
                        description: Runs the nodes on the hosts of a SoleTenantGroup,
                          or of any other node group of that name in the pool's one
                          zone.
                        nullable: true
                        type: string
                      oauthScopes:
                        description: 'URLs, or gcloud''s aliases such as `cloud-platform`.
                          Default: GKE''s six.'
                        items:
                          type: string
                        nullable: true
                        type: array
                      reservationAffinity:
                        description: Chooses the reservations to use.
                        nullable: true
                        properties:
                          consumeReservationType:
                            description: NO_RESERVATION, ANY_RESERVATION, ANY_RESERVATION_THEN_FAIL
                              or SPECIFIC_RESERVATION.
                            nullable: true
                            type: string
                          key:
                            description: '`compute.googleapis.com/reservation-name`,
                              to choose by name.'
                            nullable: true
                            type: string
                          values:
                            description: The reservations' names.
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      resourceManagerTags:
                        description: Binds tag values to the machines.
                        nullable: true
                        properties:
                          tags:
                            additionalProperties:
                              nullable: true
                              type: string
                            description: 'Holds up to 5, each as `tagKeys/ID: tagValues/ID`
                              or `ORG_OR_PROJECT/key: value`.'
                            nullable: true
                            type: object
                        type: object
                      sandboxConfig:
                        description: Runs pods in a sandbox.
                        nullable: true
                        properties:
                          sandboxType:
                            description: The older spelling of `type`, and takes `gvisor`.
                            nullable: true
                            type: string
                          type:
                            description: GVISOR or MICROVM. It needs the image COS_CONTAINERD.
                            nullable: true
                            type: string
                        type: object
                      serviceAccount:
                        description: 'The e-mail address of the nodes'' account. Default:
                          `default`, which is Compute Engine''s.'
                        nullable: true
                        type: string
                      shieldedInstanceConfig:
                        description: Verifies the boot.
                        nullable: true
                        properties:
                          enableIntegrityMonitoring:
                            description: 'Measures each boot. Default: true.'
                            nullable: true
                            type: boolean
                          enableSecureBoot:
                            description: 'Boots only signed components. Default: false.'
                            nullable: true
                            type: boolean
                        type: object
                      soleTenantConfig:
                        description: Chooses hosts by their labels, as a shared node
                          group needs.
                        nullable: true
                        properties:
                          nodeAffinities:
                            description: Must all hold for a host.
                            items:
                              properties:
                                key:
                                  description: The label's key. Required.
                                  type: string
                                operator:
                                  description: IN or NOT_IN. Required.
                                  type: string
                                values:
                                  description: The label's values. Required.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              - values
                              type: object
                            nullable: true
                            type: array
                        type: object
                      tags:
                        description: Network tags, for firewall rules and routes.
                        items:
                          type: string
                        nullable: true
                        type: array
                      workloadMetadataConfig:
                        description: Chooses the metadata server that pods see.
                        nullable: true
                        properties:
                          mode:
                            description: 'GCE_METADATA, or GKE_METADATA for Workload
                              Identity. Default: GKE''s choice.'
                            nullable: true
                            type: string
                        type: object
                    type: object
                  location:
                    description: The cluster's zone or region. Required.
                    nullable: true
                    type: string
                  locationPolicy:
                    description: 'How the autoscaler chooses among zones: BALANCED
                      or ANY. Default: GKE''s choice.'
                    nullable: true
                    type: string
                  management:
                    description: Configures GKE's automatic repairs and upgrades.
                    nullable: true
                    properties:
                      autoRepair:
                        description: 'Replaces nodes that stay unhealthy. Default:
                          true.'
                        nullable: true
                        type: boolean
                      autoUpgrade:
                        description: 'Keeps the nodes in step with the control plane.
                          Default: true.'
                        nullable: true
                        type: boolean
                    type: object
                  maxPodsPerNode:
                    description: '8 to 512. Default: the cluster''s.'
                    nullable: true
                    type: integer
                  networkConfig:
                    description: Holds the pool's own network settings.
                    nullable: true
                    properties:
                      createPodRange:
                        description: 'Has GKE create the range along with the pool.
                          Default: false.'
                        nullable: true
                        type: boolean
                      enablePrivateNodes:
                        description: 'Gives the nodes no public address. Default:
                          the cluster''s setting.'
                        nullable: true
                        type: boolean
                      networkPerformanceConfig:
                        description: Chooses the nodes' bandwidth.
                        nullable: true
                        properties:
                          totalEgressBandwidthTier:
                            description: 'TIER_1, which needs `config.gvnic`. Default:
                              the cluster''s.'
                            nullable: true
                            type: string
                        type: object
                      podIpv4CidrBlock:
                        description: The range to create, or its size, as in /20.
                          It needs `createPodRange`.
                        nullable: true
                        type: string
                      podRange:
                        description: 'Names the subnet''s secondary range for pods.
                          Default: the cluster''s.'
                        nullable: true
                        type: string
                    type: object
                  nodeDrainConfig:
                    description: Tunes the drains that GKE itself makes.
                    nullable: true
                    properties:
                      graceTerminationDuration:
                        description: 'How long GKE waits for a pod to stop. Default:
                          GKE''s choice.'
                        maximum: 0
                        minimum: 0
                        nullable: true
                        pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                        x-kubernetes-int-or-string: true
                      pdbTimeoutDuration:
                        description: 'How long GKE waits for a budget. Default: GKE''s
                          choice.'
                        maximum: 0
                        minimum: 0
                        nullable: true
                        pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                        x-kubernetes-int-or-string: true
                      respectPdbDuringNodePoolDeletion:
                        description: 'Honours budgets when someone deletes the pool
                          without Poolwright. Default: false.'
                        nullable: true
                        type: boolean
                    type: object
                  placementPolicy:
                    description: Places the machines near each other.
                    nullable: true
                    properties:
                      policyName:
                        description: Names a resource policy in the pool's project
                          and region.
                        nullable: true
                        type: string
                      tpuTopology:
                        description: The shape of a TPU slice, such as 2x2x2.
                        nullable: true
                        type: string
                      type:
                        description: COMPACT.
                        nullable: true
                        type: string
                    type: object
                  project:
                    description: The ID of the cluster's project. Required.
                    nullable: true
                    type: string
                  upgradeSettings:
                    description: Chooses how GKE rolls the pool. The surge is in `rollout`.
                    nullable: true
                    properties:
                      blueGreenSettings:
                        description: Tunes BLUE_GREEN.
                        nullable: true
                        properties:
                          nodePoolSoakDuration:
                            description: 'How long the drained nodes are kept. Default:
                              GKE''s choice.'
                            maximum: 0
                            minimum: 0
                            nullable: true
                            pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                            x-kubernetes-int-or-string: true
                          standardRolloutPolicy:
                            description: Sizes the batches.
                            nullable: true
                            properties:
                              batchNodeCount:
                                description: 'The nodes in a batch. Default: GKE''s
                                  choice.'
                                nullable: true
                                type: integer
                              batchPercentage:
                                description: The share of the nodes in a batch, above
                                  0 and up to 1.
                                nullable: true
                                type: number
                              batchSoakDuration:
                                description: 'The pause after each batch. Default:
                                  GKE''s choice.'
                                maximum: 0
                                minimum: 0
                                nullable: true
                                pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                                x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      strategy:
                        description: 'SURGE, BLUE_GREEN or SHORT_LIVED. Default: `SURGE`.'
                        nullable: true
                        type: string
                    type: object
                type: object
              ignore:
                description: Lists the keys that another system owns.
                nullable: true
                properties:
                  labels:
                    description: Patterns of label keys. A label that is also in `labels`
                      is set when a node boots, and then left alone.
                    items:
                      type: string
                    nullable: true
                    type: array
                  tags:
                    description: Patterns of tag keys.
                    items:
                      type: string
                    nullable: true
                    type: array
                  taints:
                    description: Patterns of taint keys. A taint that is also in `taints`
                      is set when a node boots, and then left alone, as a start-up
                      taint needs.
                    items:
                      type: string
                    nullable: true
                    type: array
                type: object
              kubeContext:
                description: 'Refused: the controller manages only the cluster that
                  it runs in; remove kubeContext.'
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: the controller manages only the cluster that it runs in;
                    remove kubeContext
                  rule: self == ''
              kubernetesVersion:
                description: 'The nodes'' version, as in 1.34 or 1.34.3. On AWS it
                  chooses the image. On gke it may end as in -gke.1000, and is a minimum
                  while the pool auto-upgrades. Default: the cluster''s version when
                  the pool is created, and then left alone.'
                nullable: true
                type: string
              labels:
                additionalProperties:
                  nullable: true
                  type: string
                description: The nodes' labels. Every node also gets `poolwright.dev/pool`.
                  GKE takes 1,024 characters of them, Poolwright's own included.
                nullable: true
                type: object
              machineTypes:
                description: Lists the machine types in order of preference. A gke
                  pool has one, by default `e2-medium`. On ocean the default is the
                  Ocean cluster's list.
                items:
                  type: string
                nullable: true
                type: array
              ocean:
                description: Runs the pool as a Spot Ocean launch spec.
                nullable: true
                properties:
                  account:
                    description: The Spot account, as in act-12345678. Required.
                    nullable: true
                    type: string
                  accountID:
                    description: Makes Poolwright refuse credentials for any other
                      account.
                    nullable: true
                    type: string
                  bootstrap:
                    description: 'Says how a node joins the cluster. Default: the
                      way that `image.os` implies.'
                    nullable: true
                    properties:
                      bottlerocket:
                        description: Configures a Bottlerocket node.
                        nullable: true
                        properties:
                          cluster:
                            description: 'Says how to reach the cluster. Default:
                              read from EKS.'
                            nullable: true
                            properties:
                              certificateAuthority:
                                description: The cluster's CA, as PEM or as PEM in
                                  base64.
                                nullable: true
                                type: string
                              endpoint:
                                description: The API server's https URL.
                                nullable: true
                                type: string
                              serviceCIDR:
                                description: The range of Service addresses.
                                nullable: true
                                type: string
                            type: object
                          settings:
                            description: 'What goes under `settings` in its TOML,
                              as in `{kubernetes: {max-pods: 58}}`.'
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      custom:
                        description: Sends user data of your own.
                        nullable: true
                        properties:
                          userData:
                            description: Sent as it is, but for a byte order mark
                              or lone carriage returns that would keep a known format
                              from running. Required.
                            nullable: true
                            properties:
                              env:
                                description: 'Refused: the controller reads no environment
                                  variables for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no environment variables
                                    for a resource; use inline or secretRef
                                  rule: self == ''
                              file:
                                description: 'Refused: the controller reads no files
                                  for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no files for a resource;
                                    use inline or secretRef
                                  rule: self == ''
                              inline:
                                description: The text itself.
                                nullable: true
                                type: string
                              secretRef:
                                description: Names a key of a Secret in the pool's
                                  cluster.
                                nullable: true
                                properties:
                                  key:
                                    description: The key within the Secret. Required.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The Secret's name. Required.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The Secret''s namespace. Default:
                                      that of the kubeconfig context.'
                                    nullable: true
                                    type: string
                                type: object
                              template:
                                description: 'Expands the text like Terraform''s `templatefile`.
                                  Default: false.'
                                nullable: true
                                type: boolean
                              vars:
                                additionalProperties:
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The template's own variables, of any
                                  type.
                                nullable: true
                                type: object
                            type: object
                        type: object
                      ignition:
                        description: Configures a Flatcar or Fedora CoreOS node.
                        nullable: true
                        properties:
                          base:
                            description: A Butane or Ignition config to use in place
                              of the built-in worker config. Nothing is added to it.
                            nullable: true
                            properties:
                              env:
                                description: 'Refused: the controller reads no environment
                                  variables for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no environment variables
                                    for a resource; use inline or secretRef
                                  rule: self == ''
                              file:
                                description: 'Refused: the controller reads no files
                                  for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no files for a resource;
                                    use inline or secretRef
                                  rule: self == ''
                              inline:
                                description: The text itself.
                                nullable: true
                                type: string
                              secretRef:
                                description: Names a key of a Secret in the pool's
                                  cluster.
                                nullable: true
                                properties:
                                  key:
                                    description: The key within the Secret. Required.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The Secret's name. Required.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The Secret''s namespace. Default:
                                      that of the kubeconfig context.'
                                    nullable: true
                                    type: string
                                type: object
                              template:
                                description: 'Expands the text like Terraform''s `templatefile`.
                                  Default: false.'
                                nullable: true
                                type: boolean
                              vars:
                                additionalProperties:
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The template's own variables, of any
                                  type.
                                nullable: true
                                type: object
                            type: object
                          clusterDomain:
                            description: 'The cluster''s DNS domain. Default: `cluster.local`.'
                            nullable: true
                            type: string
                          kubeconfig:
                            description: Holds the API server's address and CA, and
                              the bootstrap token. Required, unless `base` is set.
                            nullable: true
                            properties:
                              env:
                                description: 'Refused: the controller reads no environment
                                  variables for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no environment variables
                                    for a resource; use inline or secretRef
                                  rule: self == ''
                              file:
                                description: 'Refused: the controller reads no files
                                  for a resource; use inline or secretRef.'
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: the controller reads no files for a resource;
                                    use inline or secretRef
                                  rule: self == ''
                              inline:
                                description: The text itself.
                                nullable: true
                                type: string
                              secretRef:
                                description: Names a key of a Secret in the pool's
                                  cluster.
                                nullable: true
                                properties:
                                  key:
                                    description: The key within the Secret. Required.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The Secret's name. Required.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: 'The Secret''s namespace. Default:
                                      that of the kubeconfig context.'
                                    nullable: true
                                    type: string
                                type: object
                              template:
                                description: 'Expands the text like Terraform''s `templatefile`.
                                  Default: false.'
                                nullable: true
                                type: boolean
                              vars:
                                additionalProperties:
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The template's own variables, of any
                                  type.
                                nullable: true
                                type: object
                            type: object
                          kubeletImage:
                            description: 'The kubelet''s container image. Without
                              a tag or digest it gets `kubernetesVersion` as its tag.
                              Default: `quay.io/poseidon/kubelet`.'
                            nullable: true
                            type: string
                          serviceCIDR:
                            description: 'The range of Service addresses, whose tenth
                              is cluster DNS. Default: `10.3.0.0/16`.'
                            nullable: true
                            type: string
                          snippets:
                            description: Butane or Ignition configs, merged over the
                              base in order.
                            items:
                              properties:
                                env:
                                  description: 'Refused: the controller reads no environment
                                    variables for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no environment variables
                                      for a resource; use inline or secretRef
                                    rule: self == ''
                                file:
                                  description: 'Refused: the controller reads no files
                                    for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no files for a resource;
                                      use inline or secretRef
                                    rule: self == ''
                                inline:
                                  description: The text itself.
                                  type: string
                                secretRef:
                                  description: Names a key of a Secret in the pool's
                                    cluster.
                                  properties:
                                    key:
                                      description: The key within the Secret. Required.
                                      type: string
                                    name:
                                      description: The Secret's name. Required.
                                      type: string
                                    namespace:
                                      description: 'The Secret''s namespace. Default:
                                        that of the kubeconfig context.'
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                template:
                                  description: 'Expands the text like Terraform''s
                                    `templatefile`. Default: false.'
                                  type: boolean
                                vars:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: The template's own variables, of any
                                    type.
                                  type: object
                              type: object
                            nullable: true
                            type: array
                          sshAuthorizedKeys:
                            description: May sign in as the user `core`.
                            items:
                              type: string
                            nullable: true
                            type: array
                          strict:
                            description: 'Makes any warning about a config an error.
                              Default: true.'
                            nullable: true
                            type: boolean
                          variant:
                            description: 'The operating system. Default: the one that
                              `image.os` names. Values: flatcar, fcos.'
                            nullable: true
                            pattern: ^(flatcar|fcos)?$
                            type: string
                        type: object
                      nodeadm:
                        description: Configures an Amazon Linux 2023 node.
                        nullable: true
                        properties:
                          cluster:
                            description: 'Says how to reach the cluster. Default:
                              read from EKS.'
                            nullable: true
                            properties:
                              certificateAuthority:
                                description: The cluster's CA, as PEM or as PEM in
                                  base64.
                                nullable: true
                                type: string
                              endpoint:
                                description: The API server's https URL.
                                nullable: true
                                type: string
                              serviceCIDR:
                                description: The range of Service addresses.
                                nullable: true
                                type: string
                            type: object
                          kubelet:
                            description: Tunes the kubelet.
                            nullable: true
                            properties:
                              config:
                                description: Holds KubeletConfiguration fields, merged
                                  over the image's.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              flags:
                                description: More command-line flags, each as `--name=value`.
                                items:
                                  type: string
                                nullable: true
                                type: array
                            type: object
                          parts:
                            description: More MIME parts, such as scripts, cloud-config
                              or NodeConfig.
                            items:
                              properties:
                                contentType:
                                  description: 'The MIME type. Default: what the first
                                    line implies.'
                                  type: string
                                env:
                                  description: 'Refused: the controller reads no environment
                                    variables for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no environment variables
                                      for a resource; use inline or secretRef
                                    rule: self == ''
                                file:
                                  description: 'Refused: the controller reads no files
                                    for a resource; use inline or secretRef.'
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the controller reads no files for a resource;
                                      use inline or secretRef
                                    rule: self == ''
                                inline:
                                  description: The text itself.
                                  type: string
                                secretRef:
                                  description: Names a key of a Secret in the pool's
                                    cluster.
                                  properties:
                                    key:
                                      description: The key within the Secret. Required.
                                      type: string
                                    name:
                                      description: The Secret's name. Required.
                                      type: string
                                    namespace:
                                      description: 'The Secret''s namespace. Default:
                                        that of the kubeconfig context.'
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                template:
                                  description: 'Expands the text like Terraform''s
                                    `templatefile`. Default: false.'
                                  type: boolean
                                vars:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: The template's own variables, of any
                                    type.
                                  type: object
                              type: object
                            nullable: true
                            type: array
                        type: object
                    type: object
                  capacityReservation:
                    description: Launches into a reservation or a capacity block.
                    nullable: true
                    properties:
                      id:
                        description: The reservation's ID.
                        nullable: true
                        type: string
                    type: object
                  detailedMonitoring:
                    description: 'Sends metrics to CloudWatch each minute. Default:
                      false.'
                    nullable: true
                    type: boolean
                  efa:
                    description: 'Attaches an Elastic Fabric Adapter to each network
                      card that can have one. Default: false.'
                    nullable: true
                    type: boolean
                  headroom:
                    description: Spare capacity that Ocean keeps free.
                    items:
                      properties:
                        cpu:
                          description: Each unit's CPU, as a Kubernetes quantity such
                            as 500m.
                          type: string
                        gpu:
                          description: Each unit's number of GPUs.
                          type: integer
                        memory:
                          description: Each unit's memory, as a Kubernetes quantity
                            such as 1Gi.
                          type: string
                        units:
                          description: How many units stay free. Required.
                          type: integer
                      type: object
                    nullable: true
                    type: array
                  image:
                    description: Names the machine image. Required, unless `launchTemplate.version`
                      is set or the pool is on ocean.
                    nullable: true
                    properties:
                      channel:
                        description: 'The release channel of Flatcar (stable, beta,
                          alpha, lts) or Fedora CoreOS (stable, testing, next). Default:
                          `stable`.'
                        nullable: true
                        type: string
                      id:
                        description: An AMI ID.
                        nullable: true
                        type: string
                      lookup:
                        description: Takes the newest image whose name matches.
                        nullable: true
                        properties:
                          baseOS:
                            description: 'Fills `{{.BaseOS}}`. Default: `ubuntu-24.04`.'
                            nullable: true
                            type: string
                          format:
                            description: 'The name, with the wildcards `*` and `?`.
                              It may hold `{{.BaseOS}}` and `{{.K8sVersion}}`. Default:
                              `capa-ami-{{.BaseOS}}-?{{.K8sVersion}}-*`.'
                            nullable: true
                            type: string
                          owner:
                            description: The account that publishes the image, or
                              `self` or `amazon`. Required with a `format` of your
                              own; otherwise Cluster API's account.
                            nullable: true
                            type: string
                        type: object
                      os:
                        description: 'Takes the publisher''s newest image for the
                          machine types'' architecture. On eks, al2023, al2023-nvidia,
                          al2023-neuron and bottlerocket are EKS''s own images. Values:
                          al2023, al2023-nvidia, al2023-neuron, bottlerocket, flatcar,
                          fedora-coreos.'
                        nullable: true
                        pattern: ^(al2023|al2023-nvidia|al2023-neuron|bottlerocket|flatcar|fedora-coreos)?$
                        type: string
                      pinned:
                        description: Fixes the AMI, or on eks the release of EKS's
                          own image. `poolwright pin` writes it.
                        nullable: true
                        type: string
                      ssmParameter:
                        description: Names an SSM parameter that holds an AMI ID.
                        nullable: true
                        type: string
                    type: object
                  instanceProfile:
                    description: The name or ARN of the nodes' IAM instance profile.
                    nullable: true
                    type: string
                  launchTemplate:
                    description: Names the template that Poolwright keeps, or an existing
                      one to use.
                    nullable: true
                    properties:
                      name:
                        description: 'The template''s name. Default: the pool''s name
                          in the cloud, and on eks `<cluster>/` before it.'
                        nullable: true
                        type: string
                      version:
                        description: Makes Poolwright use an existing template as
                          it is, and never change it. It is a number, `$Latest` or
                          `$Default`.
                        nullable: true
                        type: string
                    type: object
                  metadataOptions:
                    description: Secures the instance metadata service.
                    nullable: true
                    properties:
                      hopLimit:
                        description: '1 to 64; pods need 2 to reach the service. Default:
                          on eks, 1 with EKS''s Amazon Linux 2023 and otherwise 2.
                          Elsewhere, the account''s or the image''s.'
                        nullable: true
                        type: integer
                      httpTokens:
                        description: '`required` for IMDSv2 only, or `optional`. Default:
                          `required`. Values: required, optional.'
                        nullable: true
                        pattern: ^(required|optional)?$
                        type: string
                    type: object
                  oceanID:
                    description: 'The Ocean cluster, as in o-12345678. Default: the
                      one named `spec.cluster`.'
                    nullable: true
                    type: string
                  placement:
                    description: Puts the nodes in a placement group.
                    nullable: true
                    properties:
                      groupName:
                        description: The name of an existing placement group.
                        nullable: true
                        type: string
                    type: object
                  profile:
                    description: 'Names the profile of the AWS configuration that
                      has the credentials for the pool''s account. It wins over keys
                      in the environment. Default: the environment''s credentials.'
                    nullable: true
                    type: string
                  publicIP:
                    description: 'Gives each node a public address, or none. Default:
                      the subnet''s setting.'
                    nullable: true
                    type: boolean
                  region:
                    description: The AWS region. Required.
                    nullable: true
                    type: string
                  restrictScaleDown:
                    description: 'Lets Ocean remove only empty nodes. Default: false.'
                    nullable: true
                    type: boolean
                  roleARN:
                    description: A role in the pool's account, which Poolwright assumes
                      with `profile` or the environment's credentials. It is not the
                      nodes' role.
                    nullable: true
                    type: string
                  securityGroups:
                    description: Selects the nodes' security groups, within the subnets'
                      VPC. On eks they add to the cluster's own.
                    items:
                      properties:
                        id:
                          description: Picks one resource.
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Picks every resource that has all of these
                            tags. In a value, `*` stands for any run of characters.
                          type: object
                      type: object
                    nullable: true
                    type: array
                  sshKeyName:
                    description: Names an EC2 key pair.
                    nullable: true
                    type: string
                  subnets:
                    description: Selects the subnets that nodes launch in. Required,
                      except on ocean.
                    items:
                      properties:
                        id:
                          description: Picks one resource.
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Picks every resource that has all of these
                            tags. In a value, `*` stands for any run of characters.
                          type: object
                      type: object
                    nullable: true
                    type: array
                  volumes:
                    description: More disks.
                    items:
                      properties:
                        deviceName:
                          description: Where the disk is attached, such as /dev/xvdc.
                            Required.
                          type: string
                        encrypted:
                          description: 'Encrypts the disk, which on gke is always
                            so. Default: true.'
                          type: boolean
                        iops:
                          description: For AWS only. It is required for io1 and io2,
                            and defaults to 3000 for gp3.
                          type: integer
                        kmsKey:
                          description: 'The key: on AWS its ID, ARN or alias, and
                            on gke its name, as in `projects/P/locations/L/keyRings/R/cryptoKeys/K`.
                            Default: the cloud''s own.'
                          type: string
                        sizeGiB:
                          description: 'The size. Default: the image''s on asg and
                            eks, the Ocean cluster''s on ocean, and 100 on gke.'
                          type: integer
                        throughput:
                          description: 'In MiB/s, for gp3 only. Default: 125.'
                          type: integer
                        type:
                          description: 'The cloud''s disk type. On AWS: gp3 (the default),
                            gp2, io1, io2, st1, sc1 or standard. On gke: pd-standard,
                            pd-balanced, pd-ssd or hyperdisk-balanced; by default,
                            GKE''s choice for the machine type.'
                          type: string
                      required:
                      - deviceName
                      type: object
                    nullable: true
                    type: array
                type: object
              owner:
                description: The team or repository that manages the pool. Another
                  owner's pool is refused without `--adopt`, and `--prune` reaches
                  only this owner's.
                nullable: true
                type: string
              replaces:
                description: Names a pool of the same cluster and region to drain
                  into this one and delete. It is how a pool is renamed, or moved
                  from asg to eks.
                nullable: true
                properties:
                  backend:
                    description: 'That pool''s backend. Default: this pool''s. Values:
                      asg, eks, gke, ocean, compute.'
                    nullable: true
                    pattern: ^(asg|eks|gke|ocean|compute)?$
                    type: string
                  name:
                    description: 'That pool''s `metadata.name`. Default: this pool''s.'
                    nullable: true
                    type: string
                type: object
              rollout:
                description: Says how nodes are replaced.
                nullable: true
                properties:
                  allow:
                    description: Accepts blockers and silences warnings, each as `CODE`
                      or `CODE:OBJECT`, like `--allow`.
                    items:
                      type: string
                    nullable: true
                    type: array
                  drainTimeout:
                    description: 'Bounds one node''s drain by Poolwright. GKE''s own
                      rolls follow `gke.nodeDrainConfig` instead. Default: `15m`.'
                    maximum: 0
                    minimum: 0
                    nullable: true
                    pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                    x-kubernetes-int-or-string: true
                  maxSurge:
                    description: 'How many extra nodes may run, as a count or a percentage,
                      rounded up. EKS''s own roll chooses for itself. Default: 1 on
                      gke, else `25%`.'
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxUnavailable:
                    description: 'How far the Ready nodes may fall short, as a count
                      or a percentage, rounded down. On eks it is EKS''s own update
                      setting, 1 to 100, and binds Poolwright''s roll only when `maxSurge`
                      is 0. Default: 0, or 1 on eks or when `maxSurge` is 0.'
                    nullable: true
                    x-kubernetes-int-or-string: true
                  onFailure:
                    description: '`rollback` to go back to the old kind of node when
                      the new kind fails the workloads, or `stop` to leave things
                      as they are. Default: `rollback`. Values: rollback, stop.'
                    nullable: true
                    pattern: ^(rollback|stop)?$
                    type: string
                  readyTimeout:
                    description: 'Bounds the wait for a new node to be usable, and
                      for a moved pod to be Ready. Default: `10m`.'
                    maximum: 0
                    minimum: 0
                    nullable: true
                    pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                    x-kubernetes-int-or-string: true
                  soak:
                    description: 'How long workloads must stay healthy on the first
                      new node before the roll goes on. `0` skips it. Default: `2m`.'
                    maximum: 0
                    minimum: 0
                    nullable: true
                    pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                    x-kubernetes-int-or-string: true
                  strategy:
                    description: '`native` for the cloud''s own roll, which may overrule
                      disruption budgets, or `successor` to drain into a new pool.
                      On asg, `native` is Poolwright''s roll. Default: Poolwright
                      rolls, in place on asg and ocean, and into a successor on eks
                      and gke. Values: native, successor.'
                    nullable: true
                    pattern: ^(native|successor)?$
                    type: string
                  wave:
                    description: 'Orders the pools of a run. They are changed in rising
                      waves, and a failure stops all later ones. Within a wave, clusters
                      go side by side and a cluster''s pools in turn. Default: 0.'
                    nullable: true
                    type: integer
                  window:
                    description: 'The pool''s maintenance window. No drain starts
                      outside it, except to go back. Default: any time.'
                    nullable: true
                    properties:
                      duration:
                        description: How long it stays open each time, such as `4h`.
                          It is elapsed time, also on a night when the clocks change.
                          Required.
                        maximum: 0
                        minimum: 0
                        nullable: true
                        pattern: ^\s*[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)\s*$
                        x-kubernetes-int-or-string: true
                      schedule:
                        description: When it opens, as a cron expression of five fields,
                          such as `0 2 * * sat`. Required.
                        nullable: true
                        type: string
                      timeZone:
                        description: 'That of the schedule, by its IANA name, such
                          as `Europe/Berlin`. Default: `UTC`.'
                        nullable: true
                        type: string
                    type: object
                type: object
              size:
                description: The number of nodes in the whole pool.
                nullable: true
                properties:
                  autoscaling:
                    description: 'Turns on GKE''s autoscaler, or gives an asg or eks
                      pool the cluster autoscaler''s discovery tags, and an asg pool
                      its scale-from-zero tags. Ocean always scales. Default: on,
                      if there is no `desired` and `min` is below `max`.'
                    nullable: true
                    type: boolean
                  desired:
                    description: Enforced when set. Without it the live count is only
                      kept within the bounds, which leaves an autoscaler in charge.
                      On gke it must divide by the number of zones.
                    nullable: true
                    type: integer
                  initial:
                    description: 'The count that a new pool starts with. Default:
                      `min`.'
                    nullable: true
                    type: integer
                  max:
                    description: The most nodes. Required, unless `desired` is set,
                      which it then equals.
                    nullable: true
                    type: integer
                  min:
                    description: 'The fewest nodes. Default: 0.'
                    nullable: true
                    type: integer
                type: object
              spot:
                description: 'Tunes `capacityType: spot` on asg. Ocean takes only
                  `percentage`.'
                nullable: true
                properties:
                  allocationStrategy:
                    description: 'Chooses among Spot offers. Default: `price-capacity-optimized`.
                      Values: price-capacity-optimized, capacity-optimized, capacity-optimized-prioritized,
                      lowest-price.'
                    nullable: true
                    pattern: ^(price-capacity-optimized|capacity-optimized|capacity-optimized-prioritized|lowest-price)?$
                    type: string
                  maxPrice:
                    description: 'The most to pay, in US dollars an hour. Default:
                      the on-demand price.'
                    nullable: true
                    type: string
                  onDemandAllocationStrategy:
                    description: 'Chooses the on-demand nodes'' type. Default: `prioritized`.
                      Values: prioritized, lowest-price.'
                    nullable: true
                    pattern: ^(prioritized|lowest-price)?$
                    type: string
                  onDemandBase:
                    description: 'How many nodes are on demand before any is Spot.
                      Default: 0.'
                    nullable: true
                    type: integer
                  percentage:
                    description: 'The share of Spot nodes above `onDemandBase`, 0
                      to 100. Default: 100.'
                    nullable: true
                    type: integer
                type: object
              tags:
                additionalProperties:
                  nullable: true
                  type: string
                description: Cloud tags, for the pool, its instances and their disks.
                  On gke they are resource labels; network tags are in `gke.config.tags`.
                nullable: true
                type: object
              taints:
                description: The nodes' taints.
                items:
                  properties:
                    effect:
                      description: 'NoSchedule, PreferNoSchedule or NoExecute. Spellings
                        such as NO_SCHEDULE and no-schedule mean the same. Required.
                        Values: NoSchedule, PreferNoSchedule, NoExecute.'
                      pattern: ^[_-]*([Nn][_-]*[Oo][_-]*[Ss][_-]*[Cc][_-]*[Hh][_-]*[Ee][_-]*[Dd][_-]*[Uu][_-]*[Ll][_-]*[Ee][_-]*|[Pp][_-]*[Rr][_-]*[Ee][_-]*[Ff][_-]*[Ee][_-]*[Rr][_-]*[Nn][_-]*[Oo][_-]*[Ss][_-]*[Cc][_-]*[Hh][_-]*[Ee][_-]*[Dd][_-]*[Uu][_-]*[Ll][_-]*[Ee][_-]*|[Nn][_-]*[Oo][_-]*[Ee][_-]*[Xx][_-]*[Ee][_-]*[Cc][_-]*[Uu][_-]*[Tt][_-]*[Ee][_-]*)$
                      type: string
                    key:
                      description: The taint's key. Required.
                      type: string
                    value:
                      description: The taint's value.
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                nullable: true
                type: array
              zones:
                description: 'Limits the pool to these zones. Default: on AWS, those
                  of the subnets; on gke, the cluster''s when the pool is created,
                  and then left alone.'
                items:
                  type: string
                nullable: true
                type: array
            type: object
            x-kubernetes-validations:
            - message: set only one of asg, eks, ocean, gke
              rule: '[has(self.asg), has(self.eks), has(self.ocean), has(self.gke)].filter(set,
                set).size() <= 1'
            - message: set one of asg, eks, ocean, gke, or extend defaults that do
              rule: has(self.extends) || [has(self.asg), has(self.eks), has(self.ocean),
                has(self.gke)].filter(set, set).size() > 0
            - message: set cluster, or extend defaults that do
              rule: has(self.extends) || has(self.cluster)
          status:
            description: What the controller last saw of a resource. Files have none.
            properties:
              action:
                description: 'What is pending: none, create, update, roll, replace
                  or delete.'
                type: string
              approvedImage:
                description: The image that the approved plan showed. Later tries
                  roll to it, even if a newer one has come out.
                type: string
              approvedInputs:
                description: A digest of the inputs whose rollout was approved.
                type: string
              backend:
                description: The way that the nodes are run.
                type: string
              changes:
                description: The fields in which the cloud differs from the spec.
                items:
                  properties:
                    effect:
                      description: 'What the change takes: live, roll or replace.'
                      type: string
                    from:
                      description: The value in the cloud.
                      type: string
                    note:
                      description: Says more about the change.
                      type: string
                    path:
                      description: Names the field.
                      type: string
                    to:
                      description: The value in the spec.
                      type: string
                  type: object
                type: array
              cloudName:
                description: The resource's name in the cloud.
                type: string
              conditions:
                description: Ready, Progressing and Blocked.
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - lastTransitionTime
                  - reason
                  - message
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              digest:
                description: Identifies the pending changes. It is the value that
                  approves them.
                type: string
              failedInputs:
                description: A digest of the inputs whose new nodes failed. They are
                  not tried again.
                type: string
              failure:
                description: Says how those nodes failed.
                type: string
              findings:
                description: Say what the pending changes would do to the workloads.
                items:
                  properties:
                    allowed:
                      description: True for a blocker that `rollout.allow` accepts.
                      type: boolean
                    code:
                      description: The sort of finding, as `rollout.allow` names it.
                      type: string
                    fix:
                      description: Says how to avoid it.
                      type: string
                    message:
                      description: Says what would happen.
                      type: string
                    object:
                      description: The workload, budget or pool concerned.
                      type: string
                    severity:
                      description: Blocker or warning.
                      type: string
                  type: object
                type: array
              nodes:
                description: Counts a pool's nodes.
                properties:
                  current:
                    description: How many nodes the pool has.
                    type: integer
                  outdated:
                    description: How many are still to be replaced.
                    type: integer
                  target:
                    description: How many it will have after the pending changes.
                    type: integer
                required:
                - current
                - target
                - outdated
                type: object
              notes:
                description: The plan's other remarks.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              rollback:
                description: Set until the rollout that failed has been taken back.
                properties:
                  ignore:
                    description: Lists the keys that it left to other systems.
                    properties:
                      labels:
                        description: Patterns of label keys. A label that is also
                          in `labels` is set when a node boots, and then left alone.
                        items:
                          type: string
                        type: array
                      tags:
                        description: Patterns of tag keys.
                        items:
                          type: string
                        type: array
                      taints:
                        description: Patterns of taint keys. A taint that is also
                          in `taints` is set when a node boots, and then left alone,
                          as a start-up taint needs.
                        items:
                          type: string
                        type: array
                    type: object
                  replaces:
                    description: The pool that it was taking over from.
                    properties:
                      backend:
                        description: 'That pool''s backend. Default: this pool''s.
                          Values: asg, eks, gke, ocean, compute.'
                        pattern: ^(asg|eks|gke|ocean|compute)?$
                        type: string
                      name:
                        description: 'That pool''s `metadata.name`. Default: this
                          pool''s.'
                        type: string
                    type: object
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
