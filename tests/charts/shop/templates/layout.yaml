

---
kind: Service
---apiVersion: v1
kind: Namespace
--- # a comment
kind: ValidatingWebhookConfiguration
---
---
# only a comment
---
Kind: Zebra
missing: {{ .Values.missing }} <no value>
---
kind: Aardvark
text: |+
  kept

---
kind: Job
metadata:
  annotations: {helm.sh/hook: " Pre-Install , post-upgrade", helm.sh/hook-weight: 5}
---
kind: Pod
metadata: {annotations: {helm.sh/hook: test-success}}
---
kind: ConfigMap
metadata: {annotations: {helm.sh/hook: crd-install}}
---
kind: Secret


