---
# Source: elsewhere/templates/crds.yaml
kind: Second
