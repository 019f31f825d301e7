# Run with: -e staging. Wanted: both releases, or an error naming the file left out.
environments:
  staging:
    values: [{region: north}]
---
helmfiles:
  - parts/quota.yaml

releases:
  - name: billing
    namespace: $NS
    chart: ./charts/note
