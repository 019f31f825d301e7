{{- define "cache.only" }}cached{{ end }}
