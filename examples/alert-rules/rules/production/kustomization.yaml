resources:
  - ../base
patches:
  - target: {kind: AlertRule}
    patch: |
      - {op: replace, path: /spec/for, value: 5m}
