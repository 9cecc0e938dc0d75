{{- /* Each upgrade makes a new certificate, and so restarts the controller. */}}
{{- $ca := genCA "fairslice" 3650 }}
{{- $host := printf "%s.%s.svc" .Release.Name .Release.Namespace }}
{{- $addresses := list }}
{{- with .Values.webhookUrl }}
{{- $addresses = list (urlParse .).hostname }}
{{- end }}
{{- $cert := genSignedCert $host $addresses (list $host) 3650 $ca }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-tls
  namespace: {{ .Release.Namespace }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $cert.Cert }}
  tls.key: {{ b64enc $cert.Key }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
data:
  tenants.csv: {{ default "tenant,weight\n" .Values.tenants | quote }}
  node.conf: |
    cluster = kubernetes
    moves = off
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection: {leaderElect: false}
    percentageOfNodesToScore: 100
    profiles: [{schedulerName: fairslice}]
    extenders:
      - urlPrefix: http://127.0.0.1:8880
        filterVerb: filter
        bindVerb: bind
        nodeCacheCapable: true
        httpTimeout: 60s
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  selector: {app.kubernetes.io/instance: {{ .Release.Name }}, app.kubernetes.io/component: controller}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  # Two at once would book the same GPUs.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/instance: {{ .Release.Name }}, app.kubernetes.io/component: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/instance: {{ .Release.Name }}, app.kubernetes.io/component: controller}
      annotations: {checksum/certificate: {{ sha256sum $cert.Cert | quote }}}
    spec:
      serviceAccountName: {{ .Release.Name }}-controller
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: fairslice
          image: {{ required "set image to the one built from packaging/Containerfile" .Values.image }}
          args:
            - kubernetes
            - --webhook=0.0.0.0:8443
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --tenants=/config/tenants.csv
            - --policy={{ .Values.policy }}
            - --host-dir={{ .Values.hostDir }}
            {{- with .Values.runtimeClassName }}
            - --runtime-class={{ . }}
            {{- end }}
          readinessProbe:
            httpGet: {path: /healthz, port: 8443, scheme: HTTPS}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: config, mountPath: /config, readOnly: true}
        - name: scheduler
          image: {{ required "set schedulerImage to kube-scheduler's, of the cluster's version" .Values.schedulerImage }}
          command: [kube-scheduler, --config=/config/scheduler.yaml, --secure-port=0]
          securityContext: *confined
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: {{ .Release.Name }}-tls}}
        - {name: config, configMap: {name: {{ .Release.Name }}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .Release.Name }}
webhooks:
{{- /* The API server tests these itself, so other pods never depend on fairslice. */}}
{{- $resources := "'nvidia.com/gpumem', 'nvidia.com/gpumem-percentage', 'nvidia.com/gpucores'" }}
{{- if .Values.wholeGpus }}{{ $resources = print $resources ", 'nvidia.com/gpu'" }}{{ end }}
{{- $conditions := dict
  "CREATE" (print
    "object.metadata.?labels['fairslice/managed'].hasValue() || "
    "object.metadata.?annotations.orValue({}).exists(key, key in ['fairslice/gpu-mem', "
    "'fairslice/gpus', 'fairslice/weight', 'fairslice/request', 'gpu-fraction', 'gpu-memory']) || "
    "object.spec.containers.exists(c, c.?resources.?limits.orValue({}).exists(key, key in ["
    $resources "]))")
  "UPDATE" (print
    "object.metadata.?labels['fairslice/managed'] != oldObject.metadata.?labels['fairslice/managed'] || "
    "['fairslice/request', 'fairslice/placed'].exists(key, "
    "object.metadata.?annotations[key] != oldObject.metadata.?annotations[key])") }}
{{- range $operation, $condition := $conditions }}
  - name: {{ lower $operation }}.pods.fairslice.local
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      caBundle: {{ b64enc $ca.Cert }}
      {{- if $.Values.webhookUrl }}
      url: {{ $.Values.webhookUrl }}/mutate
      {{- else }}
      service: {name: {{ $.Release.Name }}, namespace: {{ $.Release.Namespace }}, path: /mutate}
      {{- end }}
    rules:
      - {operations: [{{ $operation }}], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    matchConditions:
      - {name: concerns-fairslice, expression: {{ quote $condition }}}
{{- end }}
