apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-node
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/instance: {{ .Release.Name }}, app.kubernetes.io/component: node}
  template:
    metadata:
      labels: {app.kubernetes.io/instance: {{ .Release.Name }}, app.kubernetes.io/component: node}
    spec:
      serviceAccountName: {{ .Release.Name }}-node
      # The driver names processes by the host's pids.
      hostPID: true
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: daemon
          image: {{ .Values.image }}
          args:
            - daemon
            - --config=/config/node.conf
            - --socket={{ .Values.hostDir }}/socket
            - --state-dir={{ .Values.hostDir }}/state
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: FAIRSLICE_SOCKET, value: {{ .Values.hostDir }}/socket}
          securityContext: &confined
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: host, mountPath: {{ .Values.hostDir }}}
            - {name: config, mountPath: /config, readOnly: true}
        - name: agent
          image: {{ .Values.image }}
          args: [kubernetes, "--node=$(NODE)", "--host-dir={{ .Values.hostDir }}"]
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: FAIRSLICE_SOCKET, value: {{ .Values.hostDir }}/socket}
          securityContext: *confined
          volumeMounts:
            - {name: host, mountPath: {{ .Values.hostDir }}}
      volumes:
        - {name: host, hostPath: {path: {{ .Values.hostDir }}, type: DirectoryOrCreate}}
        - {name: config, configMap: {name: {{ .Release.Name }}}}
