resources:
  - crd.yaml
  - restarts.yaml
