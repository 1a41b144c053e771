site_name: Wireloom
site_description: Kubernetes operators in Python, over a fleet of clusters
strict: true
use_directory_urls: false  # so that the built site also opens from a folder
exclude_docs: generate.py
hooks: [docs/generate.py]

theme:
  name: material
  font: false  # which would be loaded from elsewhere
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: source/

nav:
  - Wireloom: index.md
  - Quick start: quick-start.md
  - Guides:
      - Tutorial: tutorial.md
      - Writing an operator: operators.md
      - Typed resources: resources.md
      - One object, many clusters: fan-out.md
      - Admission: admission.md
      - Async code and outside services: outside.md
      - Client: client.md
      - Testing: testing.md
      - Using the command line: cli.md
      - Deploying: deploying.md
      - The image and Compose: compose.md
      - The Helm chart: helm.md
      - Managed platforms: platforms.md
      - Monitoring: monitoring.md
      - Flower: flower.md
      - The doctor: doctor.md
      - Troubleshooting: troubleshooting.md
      - Brakes on deletions: deletions.md
      - Upgrading: upgrading.md
      - Staged rollouts: rollouts.md
      - Changelog: changelog.md
      - Coming from kopf: from-kopf.md
      - Coming from controller-runtime: from-controller-runtime.md
  - Concepts:
      - Architecture: architecture.md
      - Guarantees: guarantees.md
      - Clusters: clusters.md
      - Credentials: credentials.md
      - Installations: installations.md
      - Redis: redis.md
      - Performance: performance.md
      - What has been tested: tested.md
  - Operators:
      - Wiring: wiring.md
      - Labs: labs.md
      - Kinds of lab node: lab-kinds.md
      - SR Linux: srlinux.md
      - BGP peer discovery: bgp.md
      - PXE: pxe.md
      - Problem pools: problems.md
  - Reference:
      - Python API: reference/api.md
      - Command line: cli-reference.md
      - Each command's help: reference/commands.md
      - Custom resources: reference/kinds.md
      - Limits: limits.md
      - Glossary: glossary.md
  - Contributing: contributing.md
