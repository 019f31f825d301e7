# The test plays the operator, which makes manifests/generated-crd.yaml of the RuleKind.
helmDefaults:
  wait: true
  timeout: 280

releases:
  - name: warden
    namespace: $NS
    chart: ./charts/warden
  - name: warden-kinds
    namespace: $NS
    chart: ./charts/warden-kinds
    needs: [warden]
  - name: warden-rules
    namespace: $NS
    chart: ./charts/warden-rules
    needs: [warden-kinds]
