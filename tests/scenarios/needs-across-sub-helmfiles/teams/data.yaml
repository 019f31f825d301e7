releases:
  - name: catalog
    namespace: $NS-data
    chart: ../charts/note
