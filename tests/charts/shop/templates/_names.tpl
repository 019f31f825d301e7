{{- define "who" }}shop{{ end }}
{{- define "blank" }}kept{{ end }}
