# Wanted: the double braces reach the cluster unchanged in all three releases.
releases:
  - name: raw
    namespace: $NS
    chart: ./manifests/raw
  - name: overlay
    namespace: $NS
    chart: ./manifests/overlay
  - name: inline
    namespace: $NS
    chart: ./charts/note
    values:
      - text: "{{$labels.pod}} keeps restarting"
