apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: templates.gate.example.com
spec:
  group: gate.example.com
  scope: Cluster
  names: {kind: Template, plural: templates}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: {kind: {type: string}}
