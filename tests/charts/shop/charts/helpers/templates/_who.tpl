{{- define "who" }}helpers{{ end }}
{{- define "greet" }}hello {{ . }}{{ end }}
