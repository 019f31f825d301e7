environments:
  default:
    values: [environment.yaml]
---
releases:
  - {name: probe, namespace: space, chart: repo/chart, labels: {tier: web}, values: [probes.yaml.gotmpl]}
