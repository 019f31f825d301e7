{{- $_ := set .Values "setEarlier" true }}
