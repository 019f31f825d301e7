# Wanted: commands that only read leave the cluster as it was.
releases:
  - name: ledger
    namespace: $NS
    chart: ./charts/note
    hooks:
      - events: [prepare]
        command: kubectl
        args: [apply, -f, manifests/marker.yaml]
