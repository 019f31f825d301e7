environments:
  default:
    values: [environments/default.yaml]
  staging:
    values: [environments/staging.yaml]
  production:
    values: [environments/production.yaml]
---
helmfiles:
  - monitoring/helmfile.yaml

releases:
  - name: notary
    namespace: certs
    chart: ./charts/notary
    labels: {tier: platform}

  - name: postgres
    namespace: data
    chart: ./charts/postgres
    labels: {tier: platform}
