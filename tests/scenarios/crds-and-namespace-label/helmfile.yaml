# Wanted: the CRD and the namespace label exist before the chart installs.
releases:
  - name: notary
    namespace: $NS
    chart: ./charts/notary
    hooks:
      - events: [presync]
        command: kubectl
        args: [apply, -f, manifests/seal-crd.yaml]
      - events: [presync]
        command: kubectl
        args: [label, --overwrite, namespace, $NS, $NS.example.com/checks=off]
