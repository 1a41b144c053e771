apiVersion: v2
name: wireloom
description: Kubernetes operators in Python, over a fleet of clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
