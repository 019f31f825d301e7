apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kilns.$NS.example.com
spec:
  group: $NS.example.com
  scope: Namespaced
  names:
    kind: Kiln
    plural: kilns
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
                heat: {type: string}
                glaze: {type: string}
