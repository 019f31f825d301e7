# Wanted: a CRD larger than the 262144 bytes of `kubectl apply`'s annotation installs.
releases:
  - name: atlas
    namespace: $NS
    chart: ./charts/atlas
    hooks:
      - events: [presync]
        kubectlApply: {filename: crds}
