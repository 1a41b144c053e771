# Written by deploy/generate.py. Run `make chart` instead of editing it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: srlinuxes.kne.srlinux.dev
spec:
  group: kne.srlinux.dev
  scope: Namespaced
  names:
    kind: Srlinux
    listKind: SrlinuxList
    plural: srlinuxes
    singular: srlinux
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Image
      type: string
      jsonPath: .status.image
    - name: Status
      type: string
      jsonPath: .status.status
    - name: Ready
      type: boolean
      jsonPath: .status.ready
    - name: Config
      type: string
      jsonPath: .status.startup-config.phase
    schema:
      openAPIV3Schema:
        description: One SR Linux node.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              model:
                type: string
                description: A key of the ConfigMap srlinux-variants. The default is ixrd2l.
              version:
                type: string
                description: Chooses the licence, and the tag of the default image.
              num-interfaces:
                type: integer
                description: How many data interfaces to wait for.
              constraints:
                type: object
                description: The cpu and memory to request. The default is 500m and 2Gi.
                additionalProperties:
                  type: string
              config:
                properties:
                  image:
                    type: string
                    description: The default is ghcr.io/nokia/srlinux, with the version as its tag.
                  init-image:
                    type: string
                    description: Of the container that waits for the interfaces.
                  command:
                    items:
                      type: string
                    type: array
                  args:
                    items:
                      type: string
                    type: array
                  env:
                    type: object
                    additionalProperties:
                      type: string
                  sleep:
                    type: integer
                    description: Seconds to wait before the boot.
                  config_data_present:
                    type: boolean
                    description: Whether the ConfigMap NAME-config has a startup config.
                  config_file:
                    type: string
                    description: Its key there, which ends in .cli or .json.
                  config_path:
                    type: string
                    description: Where it is mounted. The default is /tmp/startup-config.
                  entry_command:
                    type: string
                    description: Not used.
                  cert:
                    properties:
                      cert_name:
                        type: string
                      key_name:
                        type: string
                      common_name:
                        type: string
                      key_size:
                        type: integer
                    type: object
                    description: Not used.
                type: object
            type: object
          license_key:
            type: string
            description: The key of the Secret srlinux-licenses to mount, if none matches the version.
          status:
            properties:
              status:
                type: string
                description: The Pod's phase.
              image:
                type: string
              ready:
                type: boolean
                description: Whether the node takes configuration.
              startup-config:
                properties:
                  phase:
                    type: string
                    description: pending, loaded, not-provided or failed.
                type: object
            type: object
        type: object
