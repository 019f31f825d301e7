# A kustomization as a Helm release. The rules' double braces reach the cluster as they are written.
#
#     rrun --sandbox apply
releases:
  - name: alert-rules
    namespace: alerts
    chart: ./rules/production
