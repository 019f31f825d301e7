# Knows no environments. It inherits its parent's, whose values override these.
values:
  - monitoring:
      enabled: false
---
releases:
  - name: metrics
    namespace: monitoring
    chart: ../charts/metrics
    labels: {tier: platform}
    condition: monitoring.enabled
