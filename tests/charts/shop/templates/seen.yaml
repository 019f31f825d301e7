kind: Seen
metadata:
  name: {{ .Chart.Name }}
place: {{ .Template.Name }} {{ .Template.BasePath }} {{ .Chart.IsRoot }}
who: {{ include "who" . }}
values: {{ toJson .Values }}
chart: {{ toJson .Chart }}
files: {{ toJson .Files }}
subcharts: {{ keys .Subcharts | sortAlpha | toJson }}
blank: {{ include "blank" . }}
