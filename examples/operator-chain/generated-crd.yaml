apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: requiredlabels.constraints.gate.example.com
spec:
  group: constraints.gate.example.com
  scope: Cluster
  names: {kind: RequiredLabel, plural: requiredlabels}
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
              properties: {label: {type: string}}
