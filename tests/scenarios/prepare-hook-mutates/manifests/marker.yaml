apiVersion: v1
kind: ConfigMap
metadata:
  name: $NS
  namespace: default
