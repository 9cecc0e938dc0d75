{{- $rules := dict
  "controller" (list
    (dict "resources" (list "pods") "verbs" (list "list" "watch" "patch"))
    (dict "resources" (list "pods/binding") "verbs" (list "create"))
    (dict "resources" (list "nodes") "verbs" (list "list" "watch")))
  "node" (list
    (dict "resources" (list "pods") "verbs" (list "list" "watch"))
    (dict "resources" (list "nodes") "verbs" (list "patch"))) }}
{{- range $part, $list := $rules }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
  namespace: {{ $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
rules:
{{- range $list }}
  - {apiGroups: [""], resources: {{ toJson .resources }}, verbs: {{ toJson .verbs }}}
{{- end }}
{{- end }}
{{- /* The stock scheduler runs in the controller's pod, and so under its account. */}}
{{- range list
  (list "node" (print .Release.Name "-node"))
  (list "controller" (print .Release.Name "-controller"))
  (list "controller" "system:kube-scheduler")
  (list "controller" "system:volume-scheduler") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $.Release.Name }}:{{ last . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ last . }}"}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}-{{ first . }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
