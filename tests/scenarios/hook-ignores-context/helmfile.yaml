# Needs a kubeconfig context named "fleet:north:cluster/blue" that is not the current one.
# Wanted: the hook talks to the same cluster as its release.
releases:
  - name: beacon
    namespace: $NS
    chart: ./charts/note
    kubeContext: fleet:north:cluster/blue
    hooks:
      - events: [presync]
        showlogs: true
        command: kubectl
        args: [config, current-context]
