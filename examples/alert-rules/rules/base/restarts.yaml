apiVersion: alerts.example.com/v1
kind: AlertRule
metadata:
  name: restarts
spec:
  expr: increase(kube_pod_container_status_restarts_total[10m]) > 3
  for: 30m
  summary: "{{$labels.pod}} keeps restarting; an unset label reads <no value>"
