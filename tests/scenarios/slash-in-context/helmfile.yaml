# Needs a kubeconfig context named "fleet:north:cluster/blue".
# Wanted: all three spellings of the dependency mean the same release.
helmDefaults:
  kubeContext: fleet:north:cluster/blue

releases:
  - name: by-name
    namespace: $NS
    chart: ./charts/note
    needs: [store]
  - name: by-namespace
    namespace: $NS
    chart: ./charts/note
    needs: [$NS/store]
  - name: by-context
    namespace: $NS
    chart: ./charts/note
    needs: ["fleet:north:cluster/blue/$NS/store"]
  - name: store
    namespace: $NS
    chart: ./charts/note
