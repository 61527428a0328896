{{- define "indexpipe.fullname" -}}
{{- $name := contains "indexpipe" .Release.Name | ternary .Release.Name (printf "%s-indexpipe" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "indexpipe.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "indexpipe.fullname" .) -}}
{{- else -}}
{{- required "Set serviceAccount.name when serviceAccount.create is false." .Values.serviceAccount.name -}}
{{- end -}}
{{- end -}}

{{- define "indexpipe.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "indexpipe.connectImage" -}}
{{- $image := .Values.connectImage | default dict -}}
{{- $repository := $image.repository | default (printf "%s-connect" .Values.image.repository) -}}
{{- if $image.digest -}}
{{ $repository }}@{{ $image.digest }}
{{- else -}}
{{ $repository }}:{{ $image.tag | default .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "indexpipe.selector" -}}
app.kubernetes.io/name: indexpipe
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end -}}

{{- define "indexpipe.labels" -}}
{{ include "indexpipe.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- /* Takes the root context and further labels, which cannot replace the chart's own. */ -}}
{{- define "indexpipe.labelsWith" -}}
{{- merge (include "indexpipe.labels" (first .) | fromYaml) (last . | default dict) | toYaml -}}
{{- end -}}
