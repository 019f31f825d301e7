apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: alertrules.alerts.example.com
spec:
  group: alerts.example.com
  scope: Namespaced
  names: {kind: AlertRule, plural: alertrules}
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
              properties: {expr: {type: string}, for: {type: string}, summary: {type: string}}
