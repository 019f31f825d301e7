apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rulekinds.$NS.example.com
spec:
  group: $NS.example.com
  scope: Namespaced
  names:
    kind: RuleKind
    plural: rulekinds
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
              properties:
                creates: {type: string}
