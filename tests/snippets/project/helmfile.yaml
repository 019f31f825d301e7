values:
  - shops: [{name: books}, {name: toys}]
environments:
  staging: {}
  production: {}
---
releases:
  - {name: notary, namespace: certs, chart: ./charts/note}
