{{ define "later" }}second{{ end }}{{ define "greet" }} {{ end }}
