apiVersion: notary.example.com/v1
kind: Certificate
metadata:
  name: {{ .Release.Name }}
spec:
  host: {{ .Values.host }}
  issuer: platform
