{{- define "blank" }} {{ end }}
