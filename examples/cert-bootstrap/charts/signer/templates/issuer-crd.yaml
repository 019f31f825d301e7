apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: issuers.signer.example.com
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: signer.example.com
  scope: Cluster
  names: {kind: Issuer, plural: issuers}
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
              properties: {selfSigned: {type: boolean}, caSecret: {type: string}}
