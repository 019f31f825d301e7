releases:
  - name: quota
    namespace: $NS
    chart: ../charts/note
