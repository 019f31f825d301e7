releases:
  - name: queue
    namespace: $NS-base
    chart: ../charts/note
