apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ownerrules.rules.$NS.example.com
spec:
  group: rules.$NS.example.com
  scope: Namespaced
  names:
    kind: OwnerRule
    plural: ownerrules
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
                label: {type: string}
