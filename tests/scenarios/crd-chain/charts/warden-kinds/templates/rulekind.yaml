apiVersion: $NS.example.com/v1
kind: RuleKind
metadata:
  name: owner-rule
spec:
  creates: OwnerRule
