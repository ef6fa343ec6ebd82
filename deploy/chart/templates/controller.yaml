{{- $deployment := include "trial-watcher.load" (list $ "base/deployment.yaml") | fromJsonArray | first -}}
{{- $pod := $deployment.spec.template -}}
{{- $container := first $pod.spec.containers -}}

{{- $_ := set $deployment.spec "replicas" .Values.replicas -}}
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" -}}
  {{- with get $.Values $key }}{{ $_ := set $pod.spec $key . }}{{ end -}}
{{- end -}}
{{- with .Values.podLabels }}{{ $_ := merge $pod.metadata.labels . }}{{ end -}}
{{- with .Values.podAnnotations }}{{ $_ := merge $pod.metadata (dict "annotations" .) }}{{ end -}}

{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- $digest := .Values.image.digest -}}
{{- $isPublished := eq .Values.image.repository (index .Chart.Annotations "trial-watcher/repository") -}}
{{- /* Only values that --reuse-values has carried over from chart 0.2.0 lack this key. They have its image's digest. */ -}}
{{- if and $digest (not (hasKey .Values.image "pinPublished")) -}}
  {{- if not $isPublished -}}
    {{- fail "image.digest may be that of the older release, which --reuse-values has kept: use --reset-then-reuse-values instead" -}}
  {{- end -}}
  {{- $digest = "" -}}
{{- end -}}
{{- if and (not $digest) $isPublished (eq $tag .Chart.AppVersion) (dig "pinPublished" true .Values.image) -}}
  {{- $digest = index .Chart.Annotations "trial-watcher/digest" -}}
{{- end -}}
{{- $image := printf "%s:%s" .Values.image.repository $tag -}}
{{- with $digest }}{{ $image = printf "%s@%s" $image . }}{{ end -}}
{{- $_ := set $container "image" $image -}}
{{- with .Values.image.pullPolicy }}{{ $_ := set $container "imagePullPolicy" . }}{{ end -}}
{{- $_ := set $container "resources" (.Values.resources | default dict) -}}
{{- if .Values.singleNamespace }}{{ $_ := set $container "args" (append $container.args "--namespace=$(POD_NAMESPACE)") }}{{ end -}}
{{- with .Values.extraArgs }}{{ $_ := set $container "args" (concat $container.args .) }}{{ end -}}
{{- with .Values.extraEnv }}{{ $_ := set $container "env" (concat $container.env .) }}{{ end -}}
{{- include "trial-watcher.print" $deployment -}}

{{- range list "base/disruption-budget.yaml" "base/service.yaml" "base/lease-role.yaml" -}}
  {{- range include "trial-watcher.load" (list $ .) | fromJsonArray }}{{ include "trial-watcher.print" . }}{{ end -}}
{{- end -}}
