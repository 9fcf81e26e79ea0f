apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels: {{- include "labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" . | nindent 8 }}
    spec:
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      automountServiceAccountToken: false
      # A Service named `registry` would otherwise set REGISTRY_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "labels" . | nindent 14 }}
      containers:
        - name: registry
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          ports:
            - name: http
              containerPort: 8080
          envFrom:
            - secretRef:
                name: {{ .Values.settingsSecret | quote }}
          env:
            # Named by itself, so that a Secret without it stops the pod instead of giving each replica a SQLite file.
            - name: REGISTRY_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.settingsSecret | quote }}
                  key: REGISTRY_DATABASE_URL
            - name: REGISTRY_PUBLIC_URL
              value: {{ .Values.publicUrl | quote }}
            - name: REGISTRY_STORAGE_URL
              value: {{ required "storageUrl is needed" .Values.storageUrl | quote }}
            {{- if .Values.signingKeySecret }}
            - name: REGISTRY_SIGNING_KEY
              value: /key/signing-key.pem
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - name: {{ $name | quote }}
              value: {{ $value | quote }}
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 6
          lifecycle:
            # Requests keep coming until the Service has heard that the pod is going.
            preStop:
              exec:
                command: [sleep, "5"]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: scratch, mountPath: /data }
            {{- if .Values.signingKeySecret }}
            - { name: key, mountPath: /key, readOnly: true }
            {{- end }}
      volumes:
        - name: scratch
          emptyDir: {}
        {{- with .Values.signingKeySecret }}
        - name: key
          secret:
            secretName: {{ . | quote }}
            defaultMode: 0440
        {{- end }}
