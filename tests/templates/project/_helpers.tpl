{{ define "greet" }}hi{{ end }}
{{ define "port" }}{{ .port }}{{ end }}
{{ define "later" }}first{{ end }}
{{ define "calls" }}{{ template "own" . }}{{ end }}
