# The same, with a hook that creates the namespace and fails if it exists.
releases:
  - name: notary
    namespace: $NS
    chart: ./charts/notary
    hooks:
      - events: [presync]
        command: kubectl
        args: [apply, -f, manifests/seal-crd.yaml]
      - events: [presync]
        command: sh
        args: [-c, "kubectl create namespace $NS"]
      - events: [presync]
        command: kubectl
        args: [label, --overwrite, namespace, $NS, $NS.example.com/checks=off]
