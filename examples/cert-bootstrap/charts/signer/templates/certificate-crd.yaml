apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: certificates.signer.example.com
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: signer.example.com
  scope: Namespaced
  names: {kind: Certificate, plural: certificates}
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
              properties: {issuer: {type: string}, secret: {type: string}}
