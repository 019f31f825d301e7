# The test fills the schema in.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: atlases.$NS.example.com
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Atlas, plural: atlases}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: SCHEMA
